import { check, type JsonSchema } from '../../agents/schema.ts';

/** Why a JSON Schema does not compile, if it does not. */
export async function flawOf({ $schema, ...schema }: JsonSchema): Promise<string | undefined> {
  // As an optional property it is compiled, and never applied.
  const unused = { $id: 'urn:perdure:schema', ...schema, default: undefined };
  const { problem } = await check({ $schema, properties: { unused } }, {});
  return problem?.replaceAll('data/properties/unused/', '').replace(/^schema is invalid: | from id .*/g, '');
}

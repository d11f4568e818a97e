import { check, customSchema, type Schema } from '../../agents/schema.ts';
import type { FrontMatter } from './settings.ts';

/**
 * The input schema: every declared parameter and every variable is required. A file with none takes text, like any
 * agent.
 */
export function inputOf(declared: FrontMatter['parameters'] = {}, variables: string[]): Schema | undefined {
  const names = [...new Set([...Object.keys(declared), ...variables])];
  if (names.length === 0) return undefined;
  const properties = names.map((name) => {
    const { type, description } = declared[name] ?? {};
    return [name, { ...(type && { type: type === 'text' ? 'string' : type }), ...(description && { description }) }];
  });
  const schema = {
    type: 'object',
    properties: Object.fromEntries(properties) as object,
    required: names,
    additionalProperties: false,
  };

  async function validate(input: unknown) {
    const isText = typeof input === 'string';
    const checked =
      isText && names.length > 1
        ? { problem: `it takes no text, but a value for each of: ${names.join(', ')}` }
        : await check(schema, isText ? { [names[0]!]: input } : input);
    return checked.problem === undefined ? { value: checked.value } : { issues: [{ message: checked.problem }] };
  }
  return customSchema(() => schema, validate);
}

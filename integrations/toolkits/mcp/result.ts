// Turns the result of an MCP tool into what the model gets.
import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult } from '@modelcontextprotocol/client';
import { Stash } from '../../../store/blobs.ts';
import { attach, fileOf } from '../../documents/files.ts';
import { reasonOf } from '../request.ts';

export async function valueOf({ content, structuredContent: data, isError }: CallToolResult): Promise<unknown> {
  const texts = content.flatMap((part) => (part.type === 'text' ? part.text : []));
  const isNew = data !== undefined && !texts.some((text) => repeats(text, data));
  const more = isNew ? [JSON.stringify(data)] : [];
  if (isError) throw new Error([...texts, ...more].join('\n') || 'The tool failed.');
  if (content.length === 0) return data;
  const parts = [...(await Promise.all(content.map(partOf))), ...more];
  return parts.every((part) => typeof part === 'string') ? parts.join('\n') : parts;
}

/** Most servers send the structured content as text too. Some wrap a value that is no object in `{ result }`. */
function repeats(text: string, data: unknown): boolean {
  const isData = (value: unknown) => isDeepStrictEqual(value, data) || isDeepStrictEqual({ result: value }, data);
  try {
    return isData(text) || isData(JSON.parse(text));
  } catch {
    return false;
  }
}

async function partOf(part: CallToolResult['content'][number]): Promise<unknown> {
  if (part.type === 'text') return part.text;
  if (part.type === 'resource_link') return part;
  const held = part.type === 'resource' ? part.resource : { blob: part.data, mimeType: part.mimeType };
  if (!('blob' in held)) return held;
  // An unsupported file is replaced by a note, so that the rest of the result still reaches the model.
  const file = fileOf(undefined, held.blob);
  return attach(file, new Stash()).then(
    () => file,
    (error: unknown) => `[${held.mimeType ?? 'Data'} left out. ${reasonOf(error)}]`,
  );
}

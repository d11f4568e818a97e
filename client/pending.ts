import type { Attachment } from '../core/content.ts';
import type { Pending } from '../core/pending.ts';
import { isObject, type Json } from '../util/json.ts';
import type { Run } from './run.ts';

/**
 * Whether this is the input of a fork's approval: the source run's input and the fork's message. Neither is editable.
 */
export function isFork(input: Json): input is { forkOf: Json; message: Json } {
  return isObject(input) && Object.keys(input).toSorted().join() === 'forkOf,message';
}

/** The pending item with its large values loaded, since nobody should decide from a shortened preview. */
export async function inFull(run: Run<unknown>, pending: Pending): Promise<Pending> {
  const { input, parsed, files, messages, schema } = pending;
  const withData = async (file: Attachment) => ({ ...file, data: (await run.load(file.data)) as string });
  const whole = async (sent: Json) =>
    isObject(sent) && 'provide' in sent ? { ...sent, value: await run.load(sent.value!) } : run.load(sent);
  return {
    ...pending,
    input: isFork(input)
      ? { forkOf: await run.load(input.forkOf), message: await run.load(input.message) }
      : await run.load(input),
    ...(parsed !== undefined && { parsed: await run.load(parsed) }),
    ...(schema !== undefined && { schema: await run.load(schema) }),
    ...(files && { files: await Promise.all(files.map(withData)) }),
    ...(messages && { messages: await Promise.all(messages.map(whole)) }),
  };
}

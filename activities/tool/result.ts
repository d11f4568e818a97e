// Turns a tool's result and its writes to memory into events, with secrets redacted.
import type { AgentDefinition } from '../../agents/agent.ts';
import type { Call } from '../../core/call-types.ts';
import { finish } from '../../core/calls.ts';
import type { NewEvent } from '../../core/events.ts';
import { redactJson, safeMessage } from '../../engine/secrets.ts';
import { attach, contentOf, MAX_FILE_BYTES } from '../../integrations/documents/files.ts';
import type { Stash } from '../../store/blobs.ts';
import type { Json } from '../../util/json.ts';
import type { Execution } from './execution.ts';
import { plain, Unfit } from './plain.ts';

/** Values over `inline` bytes go to the stash. Throws only for a result that is too large or too deep. */
export async function eventsOf(agent: AgentDefinition, call: Call, ran: Execution, inline: number, stash: Stash) {
  const { outcome, value, effects, withheld, checked } = ran;
  const scrubbed = <T extends Json>(json: T): T => redactJson(json, agent);
  const keep = (json: Json, what: string, limit = inline) => stash.keep(scrubbed(json), limit, what);

  const { output, blobs } = await outputOf(value);
  const files = await Promise.all((checked?.files ?? blobs).map((file) => attach(file, stash)));
  const { writes, sources, usage } = effects;
  const events: NewEvent[] = [...writes]
    .map(([written, json]) => [scrubbed(written), json] as const)
    .map(([key, json]) =>
      json === undefined
        ? { type: 'memory_removed', key }
        : { type: 'memory_set', key, value: keep(json, `The memory "${key}"`, inline / writes.size) },
    );
  events.push({
    ...finish(call, outcome, keep(output, `The result of ${call.name}`)),
    ...(withheld && { withheld }),
    ...(agent.flow && value === undefined && { empty: true }),
    ...(files.length > 0 && { files: scrubbed(files) }),
    ...(sources.length > 0 && { sources: scrubbed(sources) }),
    ...(usage && { usage }),
  });
  return { events: [...(checked?.verdicts ?? []), ...events], stash };
}

/** A result as JSON, and the files in it that a model can look at. Throws if it is too large or too deep. */
export async function outputOf(value: unknown): Promise<{ output: Json; blobs: Blob[] }> {
  if (value instanceof Unfit) throw value;
  const blobs: Blob[] = [];
  // One file after another, so that they are numbered in the order of the result.
  let last: Promise<unknown> = Promise.resolve();
  const output = (await plain(value, (inner) =>
    inner instanceof Blob ? (last = last.then(() => readFile(inner, blobs))) : undefined,
  )) as Json;
  return { output, blobs };
}

/** What stands for a file in the result. One that a model can look at is added to `attached`. */
async function readFile(file: Blob, attached: Blob[]): Promise<Json> {
  const name = file instanceof File ? file.name : undefined;
  const content =
    file.size > MAX_FILE_BYTES
      ? `[${file.size} bytes, and the limit for a file is ${MAX_FILE_BYTES}]`
      : await file.bytes().then(
          (bytes) => contentOf(bytes, { type: file.type }),
          (error: unknown) => `[unreadable: ${safeMessage(error)}]`,
        );
  if (content instanceof Blob) return `[file ${attached.push(name ? new File([content], name) : content)}]`;
  return name ? { file: name, content } : content;
}

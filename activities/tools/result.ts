// From what a tool did to the events that say so.
import type { AgentDefinition } from '../../agents/agent.ts';
import { Stash } from '../../store/blobs.ts';
import { finish } from '../../workflows/calls.ts';
import type { Call, Fact, Outcome } from '../../workflows/events.ts';
import type { Json } from '../../workflows/json.ts';
import { attach } from '../files.ts';
import { scrub } from '../secrets.ts';
import type { Effects } from './context.ts';

export type Ran = { outcome: Outcome; value: unknown; effects: Effects };

/** As `JSON.stringify` sees it, except that nothing common is lost or refused. Files go to `onFile`. */
export function toJson(value: unknown, onFile?: (file: Blob) => string): Json {
  if (typeof value === 'string') return value;
  const text = JSON.stringify(value, (_, inner: unknown) => {
    if (typeof inner === 'bigint') return inner.toString();
    if (inner instanceof Map) return Object.fromEntries(inner) as unknown;
    if (inner instanceof Set) return [...inner] as unknown;
    if (inner instanceof Error) return String(inner);
    return inner instanceof Blob && onFile ? onFile(inner) : inner;
  });
  return JSON.parse(text ?? 'null') as Json;
}

/** Values over `inline` bytes go to the stash. Throws if the result cannot be kept at all. */
export async function factsOf(agent: AgentDefinition, call: Call, { outcome, value, effects }: Ran, inline: number) {
  const stash = new Stash();
  const keep = (json: Json, what: string, limit = inline) => {
    const text = JSON.stringify(json);
    const clean = scrub(text, agent);
    return stash.keep(clean === text ? json : (JSON.parse(clean) as Json), limit, what);
  };

  const blobs: Blob[] = [];
  const output = toJson(value, (file) => `[file ${blobs.push(file)}]`);
  const files = await Promise.all(blobs.map((file) => attach(file, stash)));
  const { writes, sources, usage } = effects;
  const facts: Fact[] = [...writes].map(([key, json]) =>
    json === undefined
      ? { type: 'memory_removed', key }
      : { type: 'memory_set', key, value: keep(json, `The memory "${key}"`, inline / writes.size) },
  );
  facts.push({
    ...finish(call, outcome, keep(output, `The result of ${call.name}`)),
    ...(files.length > 0 && { files }),
    ...(sources.length > 0 && { sources }),
    ...(usage && { usage }),
  });
  return { facts, stash };
}

// From what a tool did to the events that say so.
import type { AgentDefinition } from '../../agents/agent.ts';
import type { Stash } from '../../store/blobs.ts';
import { finish } from '../../workflows/calls.ts';
import type { Call, Fact, Outcome } from '../../workflows/events.ts';
import { type Json, toJson } from '../../workflows/json.ts';
import { attach } from '../files.ts';
import { scrub } from '../secrets.ts';
import type { Effects } from './context.ts';

export type Ran = { outcome: Outcome; value: unknown; effects: Effects };

/** Values over `inline` bytes go to the stash. Throws if the result cannot be kept at all. */
export async function factsOf(agent: AgentDefinition, call: Call, ran: Ran, inline: number, stash: Stash) {
  const { outcome, value, effects } = ran;
  const scrubbed = <T extends Json>(json: T): T => {
    const text = JSON.stringify(json);
    const clean = scrub(text, agent);
    return clean === text ? json : (JSON.parse(clean) as T);
  };
  const keep = (json: Json, what: string, limit = inline) => stash.keep(scrubbed(json), limit, what);

  const blobs: Blob[] = [];
  const output = toJson(value, (file) => `[file ${blobs.push(file)}]`);
  const files = await Promise.all(blobs.map((file) => attach(file, stash)));
  const { writes, sources, usage } = effects;
  const facts: Fact[] = [...writes]
    .map(([written, json]) => [scrubbed(written), json] as const)
    .map(([key, json]) =>
      json === undefined
        ? { type: 'memory_removed', key }
        : { type: 'memory_set', key, value: keep(json, `The memory "${key}"`, inline / writes.size) },
    );
  facts.push({
    ...finish(call, outcome, keep(output, `The result of ${call.name}`)),
    ...(files.length > 0 && { files }),
    ...(sources.length > 0 && { sources: scrubbed(sources) }),
    ...(usage && { usage }),
  });
  return { facts, stash };
}

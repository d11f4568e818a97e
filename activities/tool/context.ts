// The `ToolContext` that a tool's `run` gets.
import { withCall } from '../../agents/call.ts';
import type { Memory, ToolContext } from '../../agents/tool.ts';
import { preview } from '../../core/ref.ts';
import { MAX_SOURCES, shortSource } from '../../core/sources.ts';
import { redactJson } from '../../engine/secrets.ts';
import { asText, type Json, toJson } from '../../util/json.ts';
import { callInfoOf, type RunContext } from '../context.ts';
import type { Deadline } from '../model/ask.ts';
import { generator } from '../model/generate.ts';
import type { CallRecord } from './execution.ts';

const MAX_KEY = 200;
const MAX_WRITES = 500;
const MAX_PROGRESS = 16_384;

export function contextFor(
  context: RunContext & { key?: string },
  call: string,
  effects: CallRecord,
  { signal, timeLeft }: Deadline,
): ToolContext {
  const { worker, run, agent } = context;
  const made: ToolContext = {
    ...context.info,
    get idempotencyKey() {
      if (effects.keyWithheld) throw new Error('This call has been given up, so it gets no key.');
      effects.usedKey = true;
      return context.key ?? call;
    },
    signal,
    memory: memoryOf(context, effects),
    progress(said) {
      // Progress after the call has ended is dropped: nothing would ever delete it from the store, not even erasing the
      // run. Result guards check only a whole result, so with those no progress is sent.
      if (effects.unchecked || effects.ended || signal.aborted) return;
      const text = JSON.stringify(redactJson(toJson(said), agent));
      const update = text.length > MAX_PROGRESS ? preview(text, MAX_PROGRESS) : (JSON.parse(text) as Json);
      worker.store.live.publish(run.root, call, { type: 'tool_progress', run: run.id, call, update });
    },
    generate: generator(context, { purpose: 'generate', unchecked: effects.unchecked, signal, timeLeft }, effects),
    cite(...sources) {
      effects.sources = [...effects.sources, ...sources.map(shortSource)].slice(0, MAX_SOURCES);
    },
  };
  return withCall(made, callInfoOf(context, call));
}

function memoryOf(context: RunContext, { writes }: CallRecord): Memory {
  const entries = async () => new Map([...(await context.conversation()).memory, ...writes]);
  const write = (key: string, value: Json | undefined) => {
    if (!key.trim() || key.length > MAX_KEY) throw new TypeError(`A memory key has 1 to ${MAX_KEY} characters.`);
    if (writes.size >= MAX_WRITES && !writes.has(key)) throw new RangeError(`One call may write ${MAX_WRITES} keys.`);
    writes.set(key, value);
  };
  return {
    add: async (key, value) => write(key, toJson(value)),
    remove: async (key) => write(key, undefined),
    get: async (key) => structuredClone((await entries()).get(key)),
    async search(query) {
      const words = query.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
      const scored = [...(await entries())].flatMap(([key, value]) => {
        if (value === undefined) return [];
        const text = `${key} ${asText(value)}`.toLowerCase();
        const score = words.filter((word) => text.includes(word)).length;
        return score > 0 || words.length === 0 ? { key, value, score } : [];
      });
      return scored.sort((a, b) => b.score - a.score).map(({ key, value }) => ({ key, value: structuredClone(value) }));
    },
  };
}

// Turns a run's events into the parts of a chat reply. ag-ui.ts and ai-sdk.ts then encode those parts for their
// clients.
import { PerdureError } from '../../agents/errors.ts';
import type { Outcome } from '../../core/call-types.ts';
import type { Source } from '../../core/content.ts';
import { isEnding, type RunEvent } from '../../core/events.ts';
import type { Pending } from '../../core/pending.ts';
import type { Json } from '../../util/json.ts';
import { HttpError } from '../errors.ts';
import { waitWatch } from '../outcome.ts';
import type { Context } from '../route.ts';
import type { View } from '../tenant.ts';
import { canAnswer, type ChatRun } from './request.ts';

type Block = { kind: 'text' | 'reasoning'; id: string };
export type ShownCall = { id: string; name: string; input: Json };

export type Part =
  | { type: 'step' | 'withdrawn' }
  | ({ type: 'open' | 'close' } & Block)
  | ({ type: 'delta'; text: string } & Block)
  | ({ type: 'call' } & ShownCall)
  | { type: 'result'; id: string; outcome: Outcome; output: Json }
  | ({ type: 'source' } & Source)
  /** The reply ends here, and the answers come in a new request. */
  | { type: 'paused'; pending: Pending[] }
  | { type: 'completed'; output: Json };

/** The ids of the tool calls that the client shows, and whether each has its result. `reply` updates this map. */
export type Shown = Map<string, boolean>;

/** Yields the parts that the client does not have yet, until the run ends or needs an answer from this caller. */
export async function* reply(
  { backend, caller }: Context,
  { run, answered }: ChatRun,
  shown: Shown,
  signal: AbortSignal,
): AsyncGenerator<Part, void, void> {
  const waits = waitWatch(backend, await backend.open(run));
  const calls = new Calls(run, shown, caller.approver);
  const after = shown.size > 0 ? await calls.catchUp(backend) : 0;
  let block: Block | undefined;
  let isAsking = false;

  function* close(): Generator<Part, void, void> {
    if (block) yield { type: 'close', ...block };
    block = undefined;
  }

  for await (const item of backend.events(run, { after, signal })) {
    if (item.run === run) {
      if (item.type === 'text_delta' || item.type === 'reasoning_delta') {
        const kind = item.type === 'text_delta' ? 'text' : 'reasoning';
        if (block?.kind !== kind) {
          yield* close();
          yield { type: 'open', ...(block = { kind, id: crypto.randomUUID() }) };
        }
        yield { type: 'delta', ...block, text: item.text };
      }
      if (/^(model_|attempt_withdrawn)/.test(item.type) || isEnding(item)) yield* close();
      // A step starts again after a compaction.
      if (item.type === 'step_started' && !isAsking) yield { type: 'step' };
      if (item.type === 'step_started' || item.type === 'model_replied') isAsking = item.type === 'step_started';
      if (item.type === 'attempt_withdrawn') yield { type: 'withdrawn' };
      if (item.type === 'run_completed') return yield { type: 'completed', output: item.output };
      if (isEnding(item)) throw new PerdureError(item.code, item.message, run);
    }
    if ('seq' in item) yield* calls.see(item);
    const pending = (await waits(item))?.pending.filter((one) => canAnswer(caller, one) && !answered.has(one.id));
    if (pending?.length) return yield { type: 'paused', pending };
  }
  throw new HttpError(503, 'unavailable', 'The server is stopping. The run goes on.');
}

/**
 * Decides when to show each tool call. A call is shown only once it starts or needs an answer, because clients hold
 * back their answers while any call appears to be running.
 */
class Calls {
  readonly #run: string;
  readonly #shown: Shown;
  readonly #isApprover: boolean;
  #planned: ShownCall[] = [];
  /** The ids of approvals that never get a tool result: those for a whole run, and repeated requests about one call. */
  readonly #gates = new Set<string>();

  constructor(run: string, shown: Shown, isApprover: boolean) {
    this.#run = run;
    this.#shown = shown;
    this.#isApprover = isApprover;
  }

  /** The `seq` of the last of the model's replies that the client has. */
  async catchUp(backend: View): Promise<number> {
    let found = 0;
    for await (const event of backend.events(this.#run, { deltas: false, follow: false })) {
      if (event.run !== this.#run || event.type !== 'model_replied') continue;
      if (event.calls.some(({ id }) => this.#shown.has(id))) [found, this.#planned] = [event.seq, event.calls];
    }
    return found;
  }

  *see(event: RunEvent): Generator<Part, void, void> {
    if (event.type === 'model_replied' && event.run === this.#run) {
      this.#planned = event.calls;
      for (const [index, { name, input, output, isError }] of (event.hostedCalls ?? []).entries()) {
        const id = `hosted_${event.id}_${index}`;
        yield* this.#show({ id, name, input });
        yield* this.#finish(id, isError ? 'error' : 'ok', output);
      }
      for (const source of event.sources ?? []) yield { type: 'source', ...source };
    }
    if (event.type === 'run_started' && event.gate) this.#gates.add(event.gate);
    if (event.type === 'approval_requested' && event.approval.call) {
      const { id, call } = event.approval;
      for (const old of this.#gates) if (old.startsWith(call)) yield* this.#finish(old, 'not_started', 'Asked again.');
      this.#gates.add(id);
    }
    if (event.type === 'approval_requested' && !this.#isApprover) yield* this.#show(callOf(event.approval));
    if (!('call' in event)) return;

    const id = ('request' in event && event.request) || event.call;
    if (event.type.startsWith('tool_')) yield* this.#show(this.#planned.find((call) => call.id === id));
    if (event.type === 'tool_finished') yield* this.#finish(id, event.outcome, event.output);
    if (!this.#gates.has(id)) return;
    if (event.type === 'approval_granted') yield* this.#finish(id, 'ok', 'Approved.');
    if (event.type === 'approval_rejected') yield* this.#finish(id, 'rejected', 'Rejected.');
  }

  *#show(call: ShownCall | undefined): Generator<Part, void, void> {
    if (!call || this.#shown.has(call.id)) return;
    this.#shown.set(call.id, false);
    yield { type: 'call', id: call.id, name: call.name, input: call.input };
  }

  *#finish(id: string, outcome: Outcome, output: Json): Generator<Part, void, void> {
    if (this.#shown.get(id) !== false) return;
    this.#shown.set(id, true);
    yield { type: 'result', id, outcome, output };
  }
}

/** A pending request as a tool call. A chat shows only one input, so this is the parsed input that will really run. */
export function callOf({ id, tool, input, parsed = input, files, messages }: Pending): ShownCall {
  const more = {
    ...(files && { files: files.map(({ name, mediaType }) => name ?? mediaType) }),
    ...(messages && { messages }),
  };
  return { id, name: tool, input: (files ?? messages) ? { input: parsed, ...more } : parsed };
}

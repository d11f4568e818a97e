// One run of a flow's function, which follows the run's log. It compares each logged call with what the function has
// asked for, and hands the function each result in the log's order.
import type { AgentDefinition } from '../../agents/agent.ts';
import { PerdureError } from '../../agents/errors.ts';
import { CallError } from '../../agents/flow.ts';
import { check } from '../../agents/schema.ts';
import type { RunInfo } from '../../agents/tool.ts';
import type { Call, Progress } from '../../core/call-types.ts';
import type { EventData, Of } from '../../core/events.ts';
import type { Failure } from '../../core/failure.ts';
import { preview } from '../../core/ref.ts';
import { causesOf, messageOf } from '../../util/errors.ts';
import { digest } from '../../util/hash.ts';
import { asText, type Json, sortedEntries } from '../../util/json.ts';
import { asApproved } from '../approved.ts';
import { readInput } from '../runs/checks.ts';
import { apiOf, type Request } from './api.ts';
import { type Awaited, Coroutine } from './coroutine.ts';

type Result = Of<EventData, 'tool_finished'>;

/**
 * A request that has to be logged once more. With `doubt`, a person decides whether it runs again, under the same
 * idempotency `key`. `reason` says why a question is asked again.
 */
export type Asked = Awaited & { doubt?: Call['doubt']; key?: string; reason?: string };

/** How the function ended. `redo` are the calls that a retry makes again. It is unset if the function has cleaned up. */
export type Ending = { value: unknown } | { error: unknown; code: Failure['code']; redo?: string[] };

/** What the log has yet to get. `seen` counts the results that led to it, and `open` the calls that are logged and open. */
export type Advance = { seen: number; open: number; asked: Asked[]; progress: Progress[]; ending?: Ending };

/** For a retry: the id of its own first event, and the failed calls of earlier runs that it makes again. */
export type Resumed = { first: string; redo: string[] };

/** The function does not ask for what the log has. The run waits for code that does. */
export class Diverged extends PerdureError {
  constructor(message: string) {
    super('unavailable', message);
  }
}

/** The function was handed a result ahead of the log, and the log then went another way. */
export class Stale extends Error {}

/** Each open call is part of the run's state, which has to fit in a Temporal payload. Further requests wait for room. */
const MAX_OPEN = 500;

export const hashOf = ({ kind, name, input }: Request) =>
  digest(JSON.stringify([kind, name, input], (_, inner) => sortedEntries(inner)));

export class Instance {
  readonly flow: AgentDefinition;
  /** The characters of JSON that the function has been given, and so may be holding on to. */
  size = 0;
  readonly #info: RunInfo;
  readonly #redo: Set<string>;
  /** Set while this reads the events of the runs that a retry goes on from. */
  #ownFirst: string | undefined;
  readonly #coroutine = new Coroutine((awaited) => this.#unlogged.set(awaited.place, awaited));
  /** The requests that are not in the log yet, by place. */
  #unlogged = new Map<string, Asked>();
  /** The requests that are logged and have no result yet, by the id of the call. */
  readonly #open = new Map<string, Asked>();
  /** For each key, the provided values that no `waitFor` has taken. */
  readonly #provided = new Map<string, Json[]>();
  /** Each error that the function was handed, and in which burst. A retry's `redo` is worked out from these. */
  readonly #failures: { call: string; error: CallError; branch: Asked['branch']; burst: number }[] = [];
  /** The calls that nobody approved in time. Their outcome in the log is `rejected`. */
  readonly #expired = new Set<string>();
  #seen = 0;
  /** Set while the run is stopping its calls. Their failures are then kept from the function. */
  #stop: Failure | undefined;
  /** Set once a step's result was refused. That ends the run, and the function cannot catch it. */
  #withheld: Ending | undefined;
  /** The result that `finishAhead` handed over, until the log has it too. */
  #ahead: Result | undefined;

  constructor(flow: AgentDefinition, info: RunInfo, resumed?: Resumed) {
    this.flow = flow;
    this.#info = info;
    this.#redo = new Set(resumed?.redo);
    this.#ownFirst = resumed?.first;
  }

  requestOf(call: string): Request | undefined {
    return this.#open.get(call)?.request;
  }

  get advance(): Advance {
    const asked: Asked[] = [];
    for (const one of this.#unlogged.values()) {
      if (asked.length + this.#open.size >= MAX_OPEN) break;
      asked.push(one);
    }
    const ending = this.#ending;
    // What the function asked for just before it returned still runs, so the end waits until all of it is logged.
    const isComplete = ending && ('error' in ending || asked.length === this.#unlogged.size);
    const { progress } = this.#coroutine;
    return { seen: this.#seen, open: this.#open.size, asked, progress, ...(isComplete && { ending }) };
  }

  /** Takes the log's next event, with every value in it. After `Diverged` or `Stale`, the instance must be dropped. */
  async apply(event: EventData & { id: string }): Promise<void> {
    switch (event.type) {
      case 'run_started':
        return this.#begin(event);
      case 'flow_advanced':
        if (this.#stop) return;
        event.calls.forEach((call) => this.#match(call));
        this.#coroutine.forgetEndedMaps();
        this.#stop = event.end && 'failure' in event.end ? event.end.failure : undefined;
        return;
      case 'memory_set':
        if (event.queued) this.#queueOf(event.key).push(event.value);
        return;
      case 'call_doubted': {
        const asked = this.#open.get(event.call);
        if (asked) [asked.doubt, asked.key] = [event.doubt, event.key];
        return;
      }
      case 'approval_rejected':
        if (event.expired) this.#expired.add(event.call);
        return;
      case 'tool_finished': {
        const ahead = this.#ahead;
        this.#ahead = undefined;
        if (!ahead) return this.#finish(event);
        if (ahead.call !== event.call || ahead.outcome !== event.outcome) throw new Stale();
        return;
      }
      case 'flow_stopping':
      case 'run_stopping':
        if (this.#ahead) throw new Stale();
        this.#stop = event;
        return;
      case 'flow_interrupted':
        // A retry goes on as if its source had never been stopped.
        return this.#ownFirst ? undefined : this.#interrupt(this.#stop!);
      default:
    }
  }

  /** Hands over a result before the log has it. Returns false if the function has gone past that call. */
  async finishAhead(result: Result): Promise<boolean> {
    if (!this.#open.has(result.call)) return this.#ahead?.call === result.call;
    this.#ahead = result;
    await this.#finish(result);
    return true;
  }

  async #begin({ id, input, parsed = input }: Of<EventData, 'run_started'> & { id: string }): Promise<void> {
    const isFirst = this.#seen === 0;
    [this.#seen, this.#stop] = [1, undefined];
    if (id === this.#ownFirst) this.#ownFirst = undefined;
    // A later `run_started` is that of a retry, which asks again for all that had no result.
    if (!isFirst) {
      const unfinished = [...this.#open.values(), ...this.#unlogged.values()];
      this.#unlogged = new Map(unfinished.map((asked) => [asked.place, asked]));
      return this.#open.clear();
    }
    const value = await readInput(this.flow, input).catch((error: unknown) => {
      throw new Diverged(messageOf(error));
    });
    // A default such as a random id has to be what it was the first time.
    const same = await asApproved({ schema: this.flow.input, input, value }, parsed);
    this.size += JSON.stringify(input).length;
    const f = apiOf(this.#coroutine, this.#info);
    await this.#coroutine.start(() => this.flow.flow!(same ? same.value : value, f));
  }

  #match(call: Call): void {
    const { place, hash, key } = call.flow!;
    const asked = this.#unlogged.get(place);
    if (!asked || hashOf(asked.request) !== hash) {
      const was = `Call ${place} of the flow "${this.flow.id}" was ${describe(call)}`;
      throw new Diverged(`${was}, and its code now ${this.#whatItDoes(call, asked?.request)}.`);
    }
    this.#unlogged.delete(place);
    // The activity adds a doubt of its own after a reset.
    if (call.doubt) [asked.doubt, asked.key] = [call.doubt, key];
    this.#open.set(call.id, asked);
  }

  #whatItDoes(call: Call, request?: Request): string {
    const { outcome } = this.#coroutine;
    if (request && describe(request) !== describe(call)) return `asks for ${describe(request)}`;
    if (request) return 'asks for it with other input, or as another kind of call';
    if (!outcome) return 'does not ask for it';
    return 'error' in outcome ? `throws before it: ${preview(messageOf(outcome.error), 300)}` : 'returns before it';
  }

  async #finish(result: Result): Promise<void> {
    const { call, name, outcome, output } = result;
    this.#seen++;
    const asked = this.#open.get(call);
    if (!asked) return;
    const { request } = asked;
    const isUnknown = outcome === 'unknown' && !('tool' in request && request.tool.readOnly);
    if (isUnknown || result.doubt || (result.withheld && result.acts !== false)) {
      asked.doubt = {
        id: call,
        reason: result.doubt ?? `${name} may already have taken effect. ${preview(output, 500)}`,
      };
      asked.key ??= call;
    }
    // The function is not told of this result. `#interrupt` rejects the request instead, or a retry makes it again.
    if (this.#redo.has(call) || (this.#stop && (outcome !== 'ok' || result.withheld))) return;

    this.#open.delete(call);
    const value = structuredClone(
      request.kind === 'waitFor' && outcome === 'ok' ? this.#queueOf(name).shift() : output,
    );
    if (this.#coroutine.outcome ?? this.#withheld) return;
    if (isUnknown) return void this.#unlogged.set(asked.place, asked);
    if (outcome !== 'ok') return this.#fail(asked, result);
    if (result.withheld) {
      this.#withheld = { code: 'invalid_output', error: `${name}: ${asText(output)}`, redo: [call] };
      return;
    }
    this.size += JSON.stringify(value).length;
    const answer = request.kind === 'ask' ? await check(request.schema, value) : { value };
    if (answer.problem === undefined)
      return this.#coroutine.resume(() => asked.resolve(result.empty ? undefined : answer.value));
    this.#unlogged.set(asked.place, { ...asked, reason: `The last answer does not fit: ${answer.problem}` });
  }

  #fail({ branch, reject, doubt }: Asked, { call, name, outcome, output }: Result): Promise<void> {
    const refusal = outcome === 'rejected' && !this.#expired.has(call) ? 'rejected' : 'expired';
    const wasRun = outcome === 'error' || outcome === 'unknown';
    const error = new CallError(name, wasRun ? 'failed' : doubt ? 'unknown' : refusal, asText(output));
    this.#failures.push({ call, error, branch, burst: this.#coroutine.bursts + 1 });
    return this.#coroutine.resume(() => reject(error));
  }

  async #interrupt({ code, message }: Failure): Promise<void> {
    const all = [...this.#open.values(), ...this.#unlogged.values()];
    this.#open.clear();
    this.#unlogged.clear();
    this.#seen++;
    this.#stop = undefined;
    if (!this.#ending) await this.#coroutine.interrupt(all, new PerdureError(code, message));
  }

  get #ending(): Ending | undefined {
    const { outcome } = this.#coroutine;
    if (this.#withheld || !outcome || 'value' in outcome) return this.#withheld ?? (outcome as Ending | undefined);

    // The failure that ended the function is the one that it threw, or else the last thing that it was handed.
    const thrown = new Set(causesOf(outcome.error));
    const cause =
      this.#failures.find(({ error }) => thrown.has(error)) ??
      this.#failures.find(({ burst }) => burst === this.#coroutine.bursts);
    // If the code made more calls after a failure, it either handled that failure or cleaned up after it.
    const unhandled = this.#failures.filter(
      (failure) => cause && failure.burst >= cause.burst && !this.#coroutine.wentOn(failure, failure.burst),
    );
    const redo = !cause || unhandled.includes(cause) ? unhandled.map(({ call }) => call) : undefined;
    const { error } = outcome;
    return { code: 'flow_error', error: error instanceof CallError ? `${error.call}: ${error.message}` : error, redo };
  }

  #queueOf(key: string): Json[] {
    if (!this.#provided.has(key)) this.#provided.set(key, []);
    return this.#provided.get(key)!;
  }
}

function describe({ name, input }: Pick<Call, 'name' | 'input'>): string {
  const shown = preview(input, 300);
  return shown === '{}' ? `"${name}"` : `"${name}" with ${shown}`;
}

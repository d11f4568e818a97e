// Starts a reply's read-only calls inside the model's activity, while the rest of the reply still streams. A step whose
// calls all finish there takes one activity instead of two.
import { AsyncLocalStorage } from 'node:async_hooks';
import { activityInfo } from '@temporalio/activity';
import type { ModelReply, WrittenCall } from '../../agents/adapter.ts';
import { overBudget } from '../../core/budget.ts';
import type { Call } from '../../core/call-types.ts';
import { doubtAbout } from '../../core/calls.ts';
import { unwrap, USE_TOOL } from '../../core/conversation/tool-search.ts';
import { type EarlyResults, usageIn } from '../../core/early.ts';
import type { State } from '../../core/state.ts';
import { addUsage, NO_USAGE, totalTokens, type Usage } from '../../core/usage.ts';
import { parseJson } from '../../util/json.ts';
import type { RunContext } from '../context.ts';
import type { Checker } from '../guards/checker.ts';
import type { Applied } from '../guards/list.ts';
import { EarlyCall } from '../tool/early.ts';
import type { Deadline } from './ask.ts';
import { type Asked, CallReader, MAX_SHARED_RESULTS } from './reply.ts';

/**
 * How long a finished reply waits for its early calls. The wait is shorter if the reply has other calls too, since those
 * cannot start until the activity has ended.
 */
const WAIT_MS = { alone: 250, withOthers: 20 };
/** The results share one Temporal payload with the reply. Past this many bytes, the rest are handed over. */
const MAX_RESULT_BYTES = 400_000;

type Step = RunContext & Deadline & { state: State; checker: Checker; guards: Applied[] };

/**
 * A tool may be what killed or blocked the worker in an earlier attempt, so a retry leaves all calls to their own
 * activities, which count their starts. The workflow of a run under format 1 would ignore early results.
 */
export function mayStartEarly({ state, checker }: Step): boolean {
  return state.rules > 1 && activityInfo().attempt === 1 && !checker.has('reply');
}

/** The early calls of one request to a model. */
export class EarlyCalls {
  readonly #step: Step;
  readonly #asked: Asked;
  readonly #checker: Checker;
  readonly #reader: CallReader;
  readonly #controller = new AbortController();
  /** Tools and guards must not run in the async context of the adapter that reports their calls. */
  readonly #inActivity = AsyncLocalStorage.snapshot();
  readonly #heard: WrittenCall[] = [];
  readonly #started = new Map<string, EarlyCall>();
  readonly #most: () => Promise<Usage>;
  /** The reading of the calls that have streamed in, one after another. */
  #reading = Promise.resolve();
  #isListening = true;
  #isDiscarded = false;

  /** `most` gives the most that the request can cost. */
  constructor(step: Step, asked: Asked, most: () => Promise<Usage>) {
    [this.#step, this.#asked, this.#most] = [step, asked, most];
    // A checker of its own, so that verdicts on the calls of a discarded reply stay out of the log.
    this.#checker = step.checker.apart(this.#controller.signal);
    this.#reader = new CallReader(step, { ...asked, checker: this.#checker });
  }

  /** Takes a call whose arguments have streamed in. It is ignored if it, or a call before it, may have an effect. */
  hear(written: WrittenCall): void {
    this.#isListening &&= this.#heard.length < MAX_SHARED_RESULTS && this.#onlyReads(written);
    if (!this.#isListening) return;
    this.#heard.push({ ...written });
    const { tokens, cost } = this.#step.state.limits;
    const read = async () => {
      if (this.#isDiscarded) return;
      await this.#reader.read(written);
      this.#startAllowed((tokens ?? cost) === undefined ? NO_USAGE : await this.#most());
    };
    this.#reading = this.#inActivity(() => this.#reading.then(read));
    // The error is thrown when the reply has ended.
    this.#reading.catch(() => {});
  }

  /** Whether the finished reply begins with the calls that its stream reported. */
  agreesWith({ calls }: ModelReply): boolean {
    return this.#heard.every(({ name, arguments: text }, index) => {
      const call = calls[index];
      return call && !call.cut && call.name === name && call.arguments === text;
    });
  }

  /** Reads the calls of the finished reply that have not been read yet. */
  async read(calls: WrittenCall[]): Promise<CallReader> {
    this.#isListening = false;
    try {
      await this.#reading;
      for (const written of calls.slice(this.#heard.length)) await this.#reader.read(written);
      return this.#reader;
    } finally {
      this.#step.checker.verdicts.push(...this.#checker.verdicts.splice(0));
    }
  }

  /**
   * Returns the results of the calls that finish about when the reply does, and hands the slower ones over. `calls` are
   * those that the log will have, and `usage` is what the reply used.
   */
  async finish(calls: Call[], usage: Usage): Promise<EarlyResults> {
    const results: EarlyResults = {};
    if (calls.length === 0 || !this.#startAllowed(usage) || this.#started.size === 0) return results;
    const { signal, state } = this.#step;
    const isAlone = calls.every(({ id, problem }) => problem ?? this.#started.has(id));
    await this.#waitForCalls(isAlone ? WAIT_MS.alone : WAIT_MS.withOthers);
    if (signal.aborted) return results;

    let bytes = 0;
    const finishing = [...this.#started].map(async ([id, call]) => {
      const events = call.isDone && (await call.result());
      if (events && (bytes += Buffer.byteLength(JSON.stringify(events))) <= MAX_RESULT_BYTES) results[id] = events;
      else if (!(await call.handOver())) return;
      else if (totalTokens(call.spent) > 0)
        results[id] = [{ type: 'output_discarded', step: state.steps, usage: call.spent }];
      this.#started.delete(id);
    });
    // A call that fails here is discarded, and its own activity runs it again.
    await Promise.allSettled(finishing);
    return results;
  }

  /** Stops the calls that `finish` has neither returned nor handed over, and returns what they and their guards spent. */
  async discard(): Promise<Usage> {
    this.#isListening = false;
    this.#isDiscarded = true;
    // Only call guards watch the signal. Without any, the abort is skipped, since creating its error takes CPU.
    if (this.#checker.has('call')) this.#controller.abort();
    const stopping = Promise.all([...this.#started.values()].map((call) => call.discard()));
    this.#started.clear();
    if (this.#checker.has('call')) await this.#reading.catch(() => {});
    return (await stopping).reduce<Usage>(addUsage, usageIn(this.#checker.verdicts.splice(0)));
  }

  #onlyReads(written: WrittenCall): boolean {
    const { name } = (written.name === USE_TOOL.name && unwrap(parseJson(written.arguments))) || written;
    return this.#asked.toolset.get(name)?.readOnly === true;
  }

  /** Starts each call that `decide` would start at once, unless the run is past a limit. Returns false if it is. */
  #startAllowed(replyUsage: Usage): boolean {
    const { state, worker, guards, signal, timeLeft, checker } = this.#step;
    const spent = addUsage(replyUsage, usageIn([...checker.verdicts, ...this.#checker.verdicts]));
    const isOver = overBudget({ ...state, usage: addUsage(state.usage, spent) }) ?? timeLeft() <= 0;
    // In an eval, a call's recorded result depends on the calls before it in the log.
    if (isOver || signal.aborted || this.#isDiscarded || this.#step.run.eval !== null) return false;

    const room = Math.min((state.limits.toolCalls ?? Infinity) - state.toolCalls, MAX_SHARED_RESULTS);
    for (const { call, input, ready } of this.#reader.valid.slice(0, room)) {
      if (!call.readOnly) break;
      const waits = !call.parallel || (call.via ?? call.approval ?? doubtAbout(state, call) ?? call.waitFor);
      if (waits || this.#started.has(call.id) || worker.blockers.has(call.name)) continue;
      const job = {
        call: { id: call.id, name: call.name, input },
        ready,
        guards: guards.filter((guard) => guard.result !== undefined),
      };
      this.#started.set(call.id, new EarlyCall({ ...this.#step, ...job }));
    }
    return true;
  }

  async #waitForCalls(most: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise((resolve) => (timer = setTimeout(resolve, most)));
    await Promise.race([Promise.allSettled([...this.#started.values()].map(({ ran }) => ran)), timeout]);
    clearTimeout(timer);
  }
}

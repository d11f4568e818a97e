import type { ModelRequest } from '../agents/adapter.ts';
import type { FeedbackOptions } from '../core/feedback.ts';
import { isRef } from '../core/ref.ts';
import type { RunResult } from '../core/run.ts';
import type { Json } from '../util/json.ts';
import type {
  DeleteOptions,
  EventOptions,
  ForkOptions,
  MessageOptions,
  Receipt,
  RetryOptions,
  RunBackend,
  StreamItem,
} from './backend.ts';
import type { RunSummary } from './summaries.ts';

/** A handle on one run. It holds no state, so any number of them, in any process, can serve the same run. */
export class Run<Output = Json> implements AsyncIterable<StreamItem> {
  /** The run's id. */
  readonly id: string;
  readonly #backend: RunBackend;

  constructor(backend: RunBackend, id: string) {
    this.#backend = backend;
    this.id = id;
  }

  /** Waits for the end. Throws a `PerdureError` with the run's code unless it completed. */
  result(options: { signal?: AbortSignal } = {}): Promise<RunResult<Output>> {
    return this.#backend.result(this.id, options.signal) as Promise<RunResult<Output>>;
  }

  /** The run's state, usage and pending items. It works even when no worker is running. */
  status(): Promise<RunSummary> {
    return this.#backend.describe(this.id);
  }

  /** The events of the run and its subagents, with live deltas between them, until the run ends. */
  events(options: EventOptions = {}): AsyncIterable<StreamItem> {
    return this.#backend.events(this.id, options);
  }

  [Symbol.asyncIterator](): AsyncIterator<StreamItem> {
    return this.events()[Symbol.asyncIterator]();
  }

  /** The run's own text, with a blank line between steps. Throws at its end if the run did not complete. */
  get textStream(): AsyncIterable<string> {
    return this.#text();
  }

  /** Approves a pending item. With `input`, the call runs with that in place of the model's arguments. */
  approve(id: string, options: { by?: string; input?: unknown } = {}): Promise<Receipt> {
    return this.#backend.signal(this.id, 'approve', { id, by: options.by, input: options.input as Json });
  }

  /** Rejects a pending item. To decline the question of a call that was already approved, set `kind: 'response'`. */
  reject(id: string, options: { by?: string; reason?: string; kind?: 'approval' | 'response' } = {}): Promise<Receipt> {
    return this.#backend.signal(this.id, 'reject', { id, by: options.by, reason: options.reason, kind: options.kind });
  }

  /** Gives the result of a tool that has no `run`. */
  respond(id: string, output: unknown, options: { by?: string } = {}): Promise<Receipt> {
    return this.#backend.signal(this.id, 'respond', { id, output: output as Json, by: options.by });
  }

  /** Sends a message, which the model sees at its next step. */
  message(text: string, options: MessageOptions = {}): Promise<Receipt> {
    return this.#backend.signal(this.id, 'message', { text, id: options.id, by: options.by });
  }

  /** Sets a key of the run's memory. */
  provide(key: string, value: unknown, options: { by?: string } = {}): Promise<Receipt> {
    return this.#backend.signal(this.id, 'provide', { key, value: value as Json, by: options.by });
  }

  /** Records what a person thought of the run, in place of what they said before. The model never sees it. */
  feedback(options: FeedbackOptions): Promise<void> {
    return this.#backend.feedback(this.id, options);
  }

  /** Stops the run, with its tools and subagents. It does nothing to a run that has ended. */
  cancel(): Promise<void> {
    return this.#backend.cancel(this.id);
  }

  /** Erases the run and its subagents. To erase a run in a session, delete the session. */
  delete(options: DeleteOptions = {}): Promise<void> {
    return this.#backend.delete(this.id, options);
  }

  /** Starts a new run from a step of this one. No earlier tool runs again. */
  async fork(options: ForkOptions = {}): Promise<Run<Output>> {
    return new Run(this.#backend, await this.#backend.fork(this.id, options));
  }

  /** Starts a run that goes on from where this one failed, and repeats nothing. Asking again gives the same run. */
  async retry(options: RetryOptions = {}): Promise<Run<Output>> {
    return new Run(this.#backend, await this.#backend.retry(this.id, options));
  }

  /** Fetches a large value that an event holds only a reference to. Any other value is returned as it is. */
  async load(value: Json): Promise<Json> {
    return isRef(value) ? this.#backend.load(this.id, value) : value;
  }

  /** What the model was sent at a step. */
  prompt(step: number): Promise<ModelRequest> {
    return this.#backend.prompt(this.id, step);
  }

  async *#text(): AsyncGenerator<string> {
    let lastStep: number | undefined;
    for await (const item of this.events()) {
      if (item.run !== this.id) continue;
      if (item.type === 'attempt_withdrawn' && item.step === lastStep) {
        yield ' [withdrawn]';
        lastStep = 0;
      }
      if (item.type !== 'text_delta') continue;
      yield lastStep === undefined || lastStep === item.step ? item.text : `\n\n${item.text}`;
      lastStep = item.step;
    }
    await this.result();
  }
}

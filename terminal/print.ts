import type { StreamItem } from '../client/backend.ts';
import { inFull } from '../client/pending.ts';
import type { Run } from '../client/run.ts';
import { isEnding, pendingIn } from '../core/events.ts';
import { callIdOf, type Pending } from '../core/pending.ts';
import type { RunResult } from '../core/run.ts';
import { anyOf } from '../util/abort.ts';
import { printable } from '../util/text.ts';
import { borrowKeys, decide, type Input, RECEIPTS, systemUser } from './ask.ts';
import { EventPrinter } from './event-printer.ts';
import { type Output, screenFor } from './screen.ts';
import { commandLine } from './text.ts';

/** The options of `print()`. */
export interface PrintOptions {
  /** The stream to write to. Default: stdout. */
  output?: Output;
  /** The stream to read approvals and answers from. Default: stdin. */
  input?: Input;
  /** Whether to ask for approvals and answers. Default: true if both streams are a terminal. */
  ask?: boolean;
  /** The name that is recorded with each decision. Default: the operating system's user name. */
  by?: string;
  /** Whether to show the model's reasoning. Default: true. */
  reasoning?: boolean;
  /** Whether to show the run's input. Default: true. */
  echo?: boolean;
  /** Called with each event and delta after it is shown. Text that it returns is shown too. */
  annotate?(item: StreamItem): string | void | Promise<string | void>;
  /** The config file to name in the commands that the printer suggests. */
  config?: string;
  /** Stops the printing when it aborts. The run continues. */
  signal?: AbortSignal;
}

/** Shows a run as it happens, asks for approvals and answers, and returns the result. Throws unless it completes. */
export async function print<Output>(run: Run<Output>, options: PrintOptions = {}): Promise<RunResult<Output>> {
  await render(run, options);
  options.signal?.throwIfAborted();
  return run.result({ signal: options.signal });
}

/** Shows a run until it ends or, with `follow: false`, as far as it has come. */
export async function render(run: Run<unknown>, options: PrintOptions & { follow?: boolean }): Promise<void> {
  const { input = process.stdin, output = process.stdout, by = systemUser(), reasoning = true, echo = true } = options;
  const { ask = Boolean(input.isTTY && output.isTTY) } = options;
  const screen = await screenFor(output);
  const printer = new EventPrinter(screen, run.id, { reasoning, echo });
  const failed = new AbortController();
  const fail = (error: unknown) => failed.abort(error);
  const signal = anyOf(failed.signal, options.signal);
  const waits = new Waits();

  /** Asks the person to decide a request, or else prints the commands that decide it. */
  async function resolveWait({ pending, ended: { signal: ended } }: Wait): Promise<void> {
    const open = ended.aborted ? [] : (await run.status()).pending;
    if (!open.some(({ id }) => id === pending.id)) return;
    // A value that is provided to this run goes to every subagent that waits for that key.
    const isShared = open.some((other) => other.run !== pending.run && other.keys?.includes(pending.tool));
    const asking = { screen, input, by, signal: AbortSignal.any([signal, ended]) };
    const asks = ask && (pending.kind !== 'memory' || (pending.flow && !isShared));
    const giveBack = asks ? borrowKeys(input) : undefined;
    const receipt = asks ? await decide(run, pending, asking).finally(giveBack) : undefined;
    if (receipt === 'accepted' || signal.aborted || ended.reason === 'stopped') return;
    if (receipt) screen.line(RECEIPTS[receipt], '  ');
    else if (!ended.aborted) for (const hint of hints(run.id, pending, options.config)) screen.line(`  ${hint}`);
    else if (asks) screen.line('This was decided elsewhere.', '  ');
  }

  async function show(item: StreamItem, wait?: Wait): Promise<void> {
    if (signal.aborted) return;
    if (wait) wait.pending = await inFull(run, wait.pending);
    if (wait) printer.showPending(wait.pending);
    else printer.show(item);
    const note = await options.annotate?.(item);
    if (note) screen.line(screen.paint('dim', printable(note)));
    if (wait) await resolveWait(wait);
  }

  // Printing pauses during a question, but events are still read, so the question can close if someone else answers.
  let shown = Promise.resolve();
  output.on('error', fail);
  try {
    for await (const item of run.events({ signal, follow: options.follow })) {
      const wait = waits.track(item);
      shown = shown.then(() => show(item, wait)).catch(fail);
    }
  } catch (error) {
    fail(error);
  }
  await shown;
  screen.settle();
  output.off('error', fail);
  failed.signal.throwIfAborted();
}

/** A request that the run waits on. `ended` aborts when it is decided or withdrawn. */
type Wait = { pending: Pending; ended: AbortController };

class Waits {
  readonly #open = new Map<string, Wait>();

  /** Ends the waits that `item` ends, and returns the one that it begins. */
  track(item: StreamItem): Wait | undefined {
    const stops = item.type === 'run_stopping' || item.type === 'flow_stopping' || isEnding(item);
    const begun = pendingIn(item);
    const call = begun ? callIdOf(begun) : 'call' in item && item.call;
    const ids = stops
      ? [...this.#open].flatMap(([id, { pending }]) => (pending.run.startsWith(item.run) ? id : []))
      : call
        ? [call]
        : [];
    for (const id of ids) {
      this.#open.get(id)?.ended.abort(stops || begun ? 'stopped' : 'decided');
      this.#open.delete(id);
    }
    if (!begun) return undefined;
    const wait = { pending: begun, ended: new AbortController() };
    this.#open.set(callIdOf(begun), wait);
    return wait;
  }
}

function hints(run: string, { id, kind, keys = [], flow, run: waiting }: Pending, config?: string): string[] {
  const line = (...words: string[]) => commandLine(...words, ...(config ? ['--config', config] : []));
  if (kind === 'memory') return keys.map((key) => line('provide', flow ? waiting : run, key, 'VALUE'));
  return kind === 'response'
    ? [line('respond', run, id, 'ANSWER')]
    : [line('approve', run, id), line('reject', run, id)];
}

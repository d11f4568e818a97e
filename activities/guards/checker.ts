// Runs guards over a value, with their timeout and retries, and keeps their verdicts as events.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { log } from '@temporalio/activity';
import { QuotaError } from '../../agents/errors.ts';
import { type Guard, type GuardContext, isBlock } from '../../agents/guard.ts';
import type { Checked } from '../../core/definition.ts';
import type { NewEvent, Of } from '../../core/events.ts';
import { preview } from '../../core/ref.ts';
import type { Ask } from '../../engine/guard-text.ts';
import { redact, safeMessage } from '../../engine/secrets.ts';
import { ModelError } from '../../integrations/models/errors.ts';
import { retryDelay } from '../../integrations/models/retry.ts';
import { orAbort } from '../../util/abort.ts';
import { causesOf } from '../../util/errors.ts';
import { asText, type Json } from '../../util/json.ts';
import type { RunContext } from '../context.ts';
import { generator } from '../model/generate.ts';
import { type Applied, withoutRepeats } from './list.ts';

const TIMEOUT_MS = 60_000;
const NETWORK = /^(ECONN\w+|EPIPE|E\w*TIMEDOUT|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_(SOCKET|\w+_TIMEOUT))$/;
/** All that a user or a model is told of a guard that threw. The worker's log has the error. */
const FAILED = 'It could not be checked.';

export type VerdictEvent = Of<NewEvent, 'guard_checked'>;
/** `blocked` is a sentence that says which guard blocked the value, and why. */
export type Outcome<Value> = { value: Value; blocked?: undefined } | { blocked: string };

/** Runs one guard on the parts of a value, and gives the value with that guard's replacements. */
type Review<Value> = (value: Value, guard: Guard, ask: Ask) => Promise<Value>;

class Refusal extends Error {}

/** The guards of one activity. */
export class Checker {
  readonly verdicts: VerdictEvent[] = [];
  /** Set once a quota has refused a guard's model call, which blocks the input that was being checked. */
  quotaError?: QuotaError;
  readonly #context: RunContext;
  readonly #guards: Applied[];
  readonly #signal: AbortSignal;
  readonly #giveUpAt: number;

  /** A guard with a temporary error is tried again until `signal` aborts, or for `patience` milliseconds. */
  constructor(context: RunContext, guards: Applied[], signal: AbortSignal, patience = Infinity) {
    [this.#context, this.#guards, this.#signal] = [context, guards, signal];
    this.#giveUpAt = Date.now() + patience;
  }

  /** A checker for the input of a subagent with these guards of its own. Its verdicts join those of this one. */
  forSubagent(own: Applied[]): Checker {
    const guards = withoutRepeats([...this.#guards, ...own]);
    const checker = new Checker(this.#context, guards, this.#signal, this.#giveUpAt - Date.now());
    return Object.assign(checker, { verdicts: this.verdicts });
  }

  /** A checker with the same guards and verdicts of its own. `signal` cuts its checks short too. */
  apart(signal: AbortSignal): Checker {
    const either = this.#guards.length > 0 ? AbortSignal.any([this.#signal, signal]) : this.#signal;
    return new Checker(this.#context, this.#guards, either, this.#giveUpAt - Date.now());
  }

  has(on: Checked): boolean {
    return this.#guards.some((guard) => guard[on]);
  }

  /** Whether the signal has aborted, which makes checks reject. */
  get wasCutShort(): boolean {
    return this.#signal.aborted;
  }

  get allPassed(): boolean {
    return this.verdicts.every(({ verdict }) => verdict === 'passed');
  }

  /** Each guard gets what the one before it gave. This rejects only if the signal aborts. `about` is a call's id. */
  async check<Value>(on: Checked, given: Value, review: Review<Value>, about?: string): Promise<Outcome<Value>> {
    let value = given;
    for (const guard of this.#guards.filter((one) => one[on])) {
      const event: VerdictEvent = { type: 'guard_checked', guard: guard.name, on, verdict: 'failed' };
      try {
        const next = await review(value, guard, (shown, check) =>
          this.#ask(event, shown, (run) => check({ ...run, context: guard.context })),
        );
        event.verdict = isDeepStrictEqual(next, value) ? 'passed' : 'replaced';
        value = next;
      } catch (error) {
        if (error instanceof Refusal) Object.assign(event, { verdict: 'blocked', reason: error.message });
        else if (this.#signal.aborted) throw error;
        else if (error instanceof QuotaError) [this.quotaError, event.reason] = [error, error.message];
        else log.error(`The guard "${guard.name}" failed, and so blocked the ${on}: ${this.#describe(error)}`);
        return { blocked: `The guard "${guard.name}" blocked the ${on}. ${event.reason ?? FAILED}`.trim() };
      } finally {
        // A check that the run's stop cut short has no verdict, and is kept only for what it spent.
        const isCutShort = event.verdict === 'failed' && this.#signal.aborted;
        if (!isCutShort || event.usage) this.verdicts.push({ ...event, ...(about && { about }) });
      }
    }
    return { value };
  }

  async #ask(event: VerdictEvent, shown: Json, check: (run: GuardContext) => unknown): Promise<unknown> {
    for (let failures = 1; ; failures++) {
      let verdict: unknown;
      try {
        verdict = await this.#once(event, check);
      } catch (error) {
        this.#signal.throwIfAborted();
        if (error instanceof QuotaError) throw error;
        const message = withoutQuotes(this.#describe(error), asText(shown));
        const delay = delayAfter(error, failures, this.#giveUpAt - Date.now());
        if (delay === undefined) throw new Error(message);
        log.warn(`The guard "${event.guard}" will be asked again: ${message}`);
        await sleep(delay, undefined, { signal: this.#signal });
        continue;
      }
      if (!isBlock(verdict)) return verdict;
      throw new Refusal(preview(redact(verdict.reason, this.#context.agent).replaceAll(...quoteOf(shown)), 500));
    }
  }

  async #once(event: VerdictEvent, check: (run: GuardContext) => unknown): Promise<unknown> {
    this.#signal.throwIfAborted();
    const { worker, info } = this.#context;
    const timer = new AbortController();
    const expire = () => timer.abort(new DOMException(`It timed out after ${TIMEOUT_MS} ms.`, 'TimeoutError'));
    const cancel = worker.clock.after(TIMEOUT_MS, expire);
    const signal = AbortSignal.any([this.#signal, timer.signal]);
    // With no time left, `generate` does not retry by itself. Its errors are retried like any other of the guard's.
    const asking = { purpose: 'guard', unchecked: true, essential: event.on !== 'input', signal } as const;
    const generate = generator(this.#context, { ...asking, timeLeft: () => 0 }, event);
    return orAbort((async () => check({ ...info, signal, generate }))(), signal).finally(cancel);
  }

  #describe(error: unknown): string {
    return safeMessage(error, { ...this.#context.agent, guards: this.#guards });
  }
}

/** Arguments for `replaceAll` that take the checked text out of a reason. A short text may be there by chance. */
function quoteOf(shown: Json): [string, string] {
  const text = asText(shown);
  return text.length < 12 ? ['', ''] : [text, '[…]'];
}

/** Errors often quote part of what they were given, so each word that the checked text has too is left out. */
function withoutQuotes(message: string, text: string): string {
  const isTelling = (word: string) => word.length >= (/\d/.test(word) ? 2 : 4) && text.includes(word);
  return message.replace(/[\p{L}\p{N}]+/gu, (word) => (isTelling(word) ? '…' : word));
}

/** Milliseconds until the guard is asked again, or undefined if the error is not temporary. */
function delayAfter(error: unknown, failures: number, timeLeft: number): number | undefined {
  const causes = causesOf(error).filter((cause) => cause instanceof Error);
  const ofModel = causes.find((cause) => cause instanceof ModelError);
  if (ofModel) return retryDelay(ofModel, failures, timeLeft);
  const temporary = causes.find(isTemporary) as { retryAfter?: number } | undefined;
  return (
    temporary &&
    retryDelay(new ModelError('retry', '', { retryAfter: temporary.retryAfter }), failures, timeLeft, Infinity)
  );
}

function isTemporary(error: Error & { code?: unknown; status?: unknown; statusCode?: unknown }): boolean {
  const status = Number(error.status ?? error.statusCode);
  const isNamed = error.name === 'TemporaryError' || error.name === 'TimeoutError';
  return isNamed || NETWORK.test(String(error.code)) || status === 408 || status === 429 || status >= 500;
}

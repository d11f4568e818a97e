// Questions to the person at the terminal.
import { userInfo } from 'node:os';
import { createInterface } from 'node:readline';
import { setImmediate as nextPoll, setTimeout as sleep } from 'node:timers/promises';
import type { ReadStream } from 'node:tty';
import { hasCode } from '../agents/errors.ts';
import type { Receipt } from '../client/backend.ts';
import type { Run } from '../client/run.ts';
import { whyNotBy } from '../core/approval.ts';
import type { Pending } from '../core/pending.ts';
import { isObject } from '../util/json.ts';
import { printable } from '../util/text.ts';
import { fillIn } from './form.ts';
import type { Output, Screen } from './screen.ts';
import { jsonOrText, visibleJson } from './text.ts';

/** A stream that answers are read from, such as stdin. */
export type Input = NodeJS.ReadableStream &
  Partial<Pick<ReadStream, 'isTTY' | 'isRaw' | 'setRawMode' | 'readableFlowing'>>;
type Asking = { input: Input; output: Output; signal?: AbortSignal };

/** What to tell the person for each receipt but `accepted`. */
export const RECEIPTS: Record<Exclude<Receipt, 'accepted'>, string> = {
  sent: 'Sent, but no worker has taken it yet. It is kept, and applies when one does.',
  changed: 'Not approved yet: that input was changed, or falls under a stricter rule. It now waits for approval.',
  blocked: 'A guard blocked it, so the model will not see it.',
  repeated: 'Someone else was first with the same decision. Nothing changed.',
  conflicting: 'Someone else was first with the opposite decision. Nothing changed.',
  stale: 'Too late: the run no longer waits for this. Nothing changed.',
  unknown: 'The run has never waited for anything of this kind with that id. Nothing changed.',
};

/** The name of the operating system's user. In a container, there may be none. */
export function systemUser(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    return undefined;
  }
}

/**
 * Reads one answer, or undefined at Ctrl-D or when the signal aborts. Lines that are pasted together are one answer.
 */
export function question(prompt: string, asking: Asking & { draft?: string; history?: string[] }) {
  const { draft, ...options } = asking;
  return new Promise<string | undefined>((resolve) => {
    if (options.signal?.aborted || !options.input.readable) return resolve(undefined);
    const reader = createInterface({ ...options, prompt });
    const lines: string[] = [];
    reader.on('line', (line) => lines.push(line) === 1 && setImmediate(() => reader.close()));
    // readline puts the terminal in raw mode, where Ctrl-C raises no signal. This raises the usual one.
    reader.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
    reader.on('close', () => {
      if (lines.length === 0 || reader.line) options.output.write('\n');
      resolve(lines.length > 0 ? [...lines, reader.line].join('\n').trim() : undefined);
    });
    reader.prompt();
    if (draft) reader.write(draft);
  });
}

/** Discards what was typed before a question appeared, so that a stray "y" cannot approve a call. */
async function dropTypeAhead(input: Input): Promise<void> {
  if (!input.isTTY || !input.readable) return;
  const reader = createInterface({ input, terminal: true });
  await sleep(50);
  await nextPoll();
  reader.close();
}

/** Keeps key presses from any readline interface that the application has open. Returns a function that undoes this. */
export function borrowKeys(input: Input): () => void {
  const { isRaw, readableFlowing } = input;
  const listeners = input.listeners('keypress') as (() => void)[];
  input.removeAllListeners('keypress');
  return () => {
    for (const listener of listeners) input.on('keypress', listener);
    if (isRaw) input.setRawMode?.(true);
    if (readableFlowing && listeners.length > 0) input.resume();
  };
}

/** Asks until there is a decision, and sends it. Resolves with nothing if the person gave none. */
export async function decide(
  run: Run<unknown>,
  pending: Pending,
  { screen, by, ...source }: { screen: Screen; by?: string; input: Input; signal: AbortSignal },
): Promise<Receipt | undefined> {
  const ask = (prompt: string, draft?: string) =>
    question(`  ${screen.paint('bold', prompt)} `, { ...source, output: screen.output, draft });

  const refusal = whyNotBy(pending, by);
  if (refusal) {
    screen.line(refusal, '  ');
    return undefined;
  }
  const showMistake = (error: unknown) => {
    if (!(error instanceof SyntaxError || hasCode(error, 'invalid_input'))) throw error;
    screen.line(screen.paint('red', printable(error.message)), '  ');
  };

  await dropTypeAhead(source.input);
  if (pending.kind === 'memory') {
    const value = await ask('Value (or Enter to leave it to others):');
    return value ? run.provide(pending.tool, jsonOrText(value), { by }) : undefined;
  }
  while (pending.kind === 'response' && isObject(pending.schema)) {
    const answer = await fillIn(pending.schema, ask);
    if (answer === undefined) return undefined;
    const receipt = await run.respond(pending.id, answer, { by }).catch(showMistake);
    if (receipt) return receipt;
  }
  const choices = pending.flow && visibleJson(pending.input) === '{}' ? '[y]es, [n]o' : '[y]es, [n]o, [e]dit';
  for (;;) {
    const answer = await ask(pending.kind === 'response' ? 'Answer:' : `Approve? ${choices}:`);
    if (answer === undefined) return undefined;
    if (pending.kind === 'response') {
      if (answer) return run.respond(pending.id, jsonOrText(answer), { by });
    } else if (/^y(es)?$/i.test(answer)) {
      return run.approve(pending.id, { by });
    } else if (/^no?$/i.test(answer)) {
      const reason = await ask('Reason (optional):');
      if (reason !== undefined) return run.reject(pending.id, { by, reason });
    } else if (/^e(dit)?$/i.test(answer)) {
      const edited = await ask('Approve with:', visibleJson(pending.input, 0));
      try {
        if (edited) return await run.approve(pending.id, { by, input: JSON.parse(edited) ?? {} });
      } catch (error) {
        showMistake(error);
      }
    }
  }
}

// Acts on a chat client's request: delivers its answers, and starts a run for a new message. Clients post their whole
// conversation each time, but the session already has the history, so only what is new is used.
import { PerdureError } from '../../agents/errors.ts';
import type { Caller } from '../../client/remote/wire.ts';
import { mayDecide, whyNotBy } from '../../core/approval.ts';
import type { Pending } from '../../core/pending.ts';
import { type ChatOptions, OPEN, type Signals } from '../../core/run.ts';
import { fileOf } from '../../integrations/documents/files.ts';
import type { Context } from '../route.ts';
import { isFor, markOf, PAGE, replacedBy } from './history.ts';

type AnswerName = 'approve' | 'reject' | 'respond';
export type Answer = { [Name in AnswerName]: { name: Name; payload: Signals[Name] } }[AnswerName];

interface ChatRequest {
  agent: string;
  session: string;
  user?: string;
  /** The user's message, if that is what the conversation ends with. */
  message?: { id: string; text: string; files: Blob[] };
  /** The conversation's messages, of which only the ids and roles are used. */
  messages: { id: string; role: string }[];
  /** The user wants a new reply, even if the message already has one. */
  again?: boolean;
  /** The client's id for this request, if it gives one. The same id gets the same run. */
  attempt?: string;
  frontEnd?: Pick<ChatOptions, 'tools' | 'context'>;
  /** Every answer in the conversation, including old ones. Only those that a run is waiting for are delivered. */
  answers: Answer[];
}

/** The run to stream, and the calls in it that have just been answered. */
export type ChatRun = { run: string; answered: Set<string> };

export function canAnswer(caller: Caller, pending: Pending): boolean {
  if (pending.kind !== 'approval') return pending.kind === 'response';
  // A chat's decision is signed only by the caller's own name, and the API key has none.
  return mayDecide(pending, caller) && !whyNotBy(pending, caller.user);
}

export async function acceptRequest(
  { backend, caller, idFor, keyFor }: Context,
  request: ChatRequest,
): Promise<ChatRun> {
  const { agent, session, user, message, again, attempt } = request;
  const runs = await backend.list({ session, user, limit: PAGE });
  const waiting = runs.find(({ pending }) => pending.length > 0);
  const answered = new Set<string>();
  for (const { name, payload } of request.answers) {
    const kind = name === 'respond' ? 'response' : 'approval';
    if (!waiting?.pending.some((one) => one.id === payload.id && one.kind === kind)) continue;
    await backend.signal(waiting.id, name, payload);
    answered.add(payload.id);
  }

  const latest = runs[0];
  if (!message) {
    if (latest) return { run: (waiting ?? latest).id, answered };
    throw new PerdureError('invalid_input', "A new conversation has to end with a user's message.");
  }
  const said = await keyFor(agent, session, message.text);
  const idOf = (...more: string[]) =>
    idFor(caller.user ?? user, JSON.stringify([agent, session, message.id, said, ...more]));
  const [mark, firstRun] = [markOf({ ...message, text: said }), await idOf()];
  const earlier = request.messages.slice(0, -1).flatMap(({ id, role }) => (role === 'user' ? id : []));
  const older = (before: string) => backend.list({ session, user, limit: PAGE, before });
  const replaced = await replacedBy({ id: message.id, earlier, firstRun, again }, runs, older);

  // Clients retry a lost connection by asking for another reply, so rejoin the run if it is still open.
  const isSame = latest && (latest.chat ? latest.chat.message === mark : latest.id === firstRun);
  if (isSame && (!again || (OPEN.includes(latest.state) && !latest.stopping))) return { run: latest.id, answered };
  const id = attempt !== undefined ? await idOf(attempt) : replaced[0] ? await idOf(replaced[0].id) : firstRun;
  if (replaced.some((run) => run.id === id)) return { run: id, answered };

  // Only an edit or a regeneration stops the runs that it replaces. A new message from another tab must not.
  const withdrawn = replaced.some((run) => isFor(run, message.id)) ? replaced : [];
  const unanswered =
    !withdrawn.includes(waiting!) && waiting?.pending.find((one) => canAnswer(caller, one) && !answered.has(one.id));
  if (unanswered && waiting!.id !== id) {
    const fix = `Answer that first, or cancel run ${waiting!.id}.`;
    throw new PerdureError('conflict', `The conversation waits for an answer about ${unanswered.tool}. ${fix}`);
  }
  const input = message.text.trim() || message.files.length === 0 ? message.text : 'See the attached files.';
  const chat = { ...request.frontEnd, message: mark, replaces: replaced.at(-1)?.position };
  const run = await backend.start(agent, { id, session, user, input, files: message.files, chat });
  // This comes after the start, so that a message which is refused stops nothing.
  for (const old of withdrawn) if (OPEN.includes(old.state)) await backend.cancel(old.id);
  return { run, answered };
}

/** A file from base64 data. Links are refused, because the server never fetches an address that a caller gives it. */
export function inlineFile(base64: string | undefined, name?: string): Blob {
  if (base64 === undefined) throw new PerdureError('invalid_input', 'Send a file as base64 data, not as a link.');
  return fileOf(name, base64);
}

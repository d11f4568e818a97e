// When a run fails before the model replies, its last messages and results may be what made the request fail. They
// would then fail every later run of the session too, so the next run leaves out as little of them as may help.
import type { NewEvent, Of } from '../events.ts';
import type { FailureCode } from '../failure.ts';
import type { FileData, Message, ToolResult } from '../messages.ts';

export type Unanswered = {
  /** The texts of the messages that were sent during the run. They go back to its caller as unread. */
  messages?: string[];
  /** The calls that have, or may have, taken effect. */
  acted?: string[];
  /** The last message is the start of a reply that was cut off. */
  interrupted?: boolean;
  failure?: FailureCode;
  withhold?: Of<NewEvent, 'run_stopping'>['withhold'];
  /** How many runs the provider has refused since its last reply. */
  refusals?: number;
  /** An earlier run failed because the provider rejected its request, and the model has not replied since. */
  wasRejected?: boolean;
};

const SUMMARY_START = 'A summary of the conversation so far:\n\n';
export const REFUSED = { text: '[The provider refused what was here, so it is left out.]', files: undefined };

export const summaryOf = (summary: string): Message => ({ role: 'user', text: `${SUMMARY_START}${summary}` });
export const isSummary = (message: Message) => message.role === 'user' && message.text.startsWith(SUMMARY_START);

export type Part = { text: string; files?: FileData[] };

export function afterFailure(messages: Message[], unanswered: Unanswered): Message[] {
  const { messages: unread = [], failure } = unanswered;
  const kept = [...messages];
  for (const text of unread.toReversed()) {
    const last = kept.at(-1);
    if (last?.role === 'user' && last.text === text) kept.pop();
  }
  if (!failure) return kept;

  const answered = kept.findLastIndex(({ role }) => role === 'assistant');
  return kept.map((message, index) => {
    if (index <= answered || message.role === 'assistant') return message;
    if (message.role === 'user') return { ...message, ...withheld(message, unanswered) };
    return { ...message, results: message.results.map((result) => ({ ...result, ...withheld(result, unanswered) })) };
  });
}

function withheld(part: ToolResult | (Message & { role: 'user' }), unanswered: Unanswered): Part | undefined {
  const { withhold, failure, refusals = 0, acted = [] } = unanswered;
  if (withhold === 'all') return REFUSED;
  if (withhold === 'files') return withoutFiles(part);
  if (failure !== 'model_refused') return undefined;

  // A summary, and the result of a call that took effect, keep the model from repeating that effect. They are left out
  // only after further refusals.
  if ('role' in part) return isSummary(part) && refusals < 3 ? undefined : REFUSED;
  if (!acted.includes(part.id)) return REFUSED;
  return refusals < 2 ? undefined : refusedResult(part);
}

export function withoutFiles({ text, files }: Part): Part | undefined {
  return files && { text: `${text}\n[A file here could not be sent.]`, files: undefined };
}

/** Stands for the result of a call that had an effect. */
export function refusedResult({ isError }: ToolResult): Part {
  const outcome = isError ? 'The call may have taken effect.' : 'The call succeeded.';
  return { ...REFUSED, text: `${outcome} ${REFUSED.text}` };
}

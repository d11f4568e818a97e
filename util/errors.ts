export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message || error.name;
  try {
    return typeof error === 'string' ? error : (JSON.stringify(error) ?? 'Unknown error');
  } catch {
    return 'An error that cannot be written as JSON';
  }
}

const MAX_CAUSES = 10;

/** The error, then its causes, nearest first. */
export function causesOf(error: unknown): unknown[] {
  const errors = [error];
  for (const next of errors) {
    if (errors.length >= MAX_CAUSES) break;
    if (next instanceof Error && next.cause != null) errors.push(next.cause);
    if (next instanceof AggregateError) errors.push(...(next.errors as unknown[]).slice(0, MAX_CAUSES));
  }
  return errors;
}

/** An error's message with those of its causes, since "fetch failed" alone says little. No message is repeated. */
export function withCauses(error: unknown): string {
  const messages = causesOf(error).slice(0, 6).map(messageOf);
  return messages.reduce((text, message) => (text.includes(message) ? text : `${text} (cause: ${message})`));
}

/** The codes and class names with which clients report a connection that broke or timed out. */
export const LOST =
  /^(ECONNRESET|ECONNABORTED|EPIPE|E\w*TIMEDOUT|UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT))$|(Timeout|Abort|Connection)Error$/;
const BEFORE_SENDING = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$|CERT/;

/** Whether a request failed before it had a connection, so that it cannot have had an effect. */
export function wasNeverSent(error: unknown): boolean {
  return causesOf(error)
    .filter((cause): cause is Error & { code?: unknown; syscall?: unknown } => cause instanceof Error)
    .some(({ code, syscall }) => syscall === 'connect' || BEFORE_SENDING.test(String(code)));
}

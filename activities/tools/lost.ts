// Tells a tool that failed from one whose request left and whose answer never came.
import { subscribe } from 'node:diagnostics_channel';
import { asyncLocalStorage, Context } from '@temporalio/activity';

/** The codes and class names with which clients report a connection that broke or timed out. */
const LOST =
  /^(ECONNRESET|ECONNABORTED|EPIPE|E\w*TIMEDOUT|UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT))$|(Timeout|Abort|Connection)Error$/;
const NEVER_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT/;
/** A gateway's word that it has no answer either. */
const GATEWAY = [502, 504];

type Failure = { code?: unknown; syscall?: unknown; status?: unknown; statusCode?: unknown; cause?: unknown };

function causesOf(error: unknown, depth = 0): (Error & Failure)[] {
  if (!(error instanceof Error) || depth > 8) return [];
  const inner = error instanceof AggregateError ? (error.errors as unknown[]) : [error.cause];
  return [error, ...inner.flatMap((cause) => causesOf(cause, depth + 1))];
}

const wasNeverSent = (error: unknown) =>
  causesOf(error).some(({ code, syscall }) => syscall === 'connect' || NEVER_SENT.test(String(code)));

function saysLost(error: unknown): boolean {
  const isLost = (cause: Error & Failure) =>
    [cause.code, cause.name, cause.constructor.name].some((word) => LOST.test(String(word))) ||
    GATEWAY.includes(Number(cause.status ?? cause.statusCode));
  return causesOf(error).some(isLost) && !wasNeverSent(error);
}

// A tool often catches the client's error and throws its own, so `fetch` and `node:http` are watched too.
type Watch = { lost: boolean };
type Message = { request: { method: string }; error?: unknown };
const watches = new WeakMap<object, Watch>();
let isListening = false;

function listen(): void {
  isListening = true;
  for (const name of ['undici:request:create', 'http.client.request.created']) {
    subscribe(name, (message) => {
      const { request } = message as Message;
      const watch = watches.get(asyncLocalStorage.getStore() ?? request);
      if (watch && !['GET', 'HEAD', 'OPTIONS'].includes(request.method)) watches.set(request, watch);
    });
  }
  for (const name of ['undici:request:error', 'http.client.request.error']) {
    subscribe(name, (message) => {
      const { request, error } = message as Message;
      const watch = watches.get(request);
      if (watch && !wasNeverSent(error)) watch.lost = true;
    });
  }
}

/** Call it before a tool runs. It returns a function that says whether an error of the tool leaves its effect in doubt. */
export function watchRequests(): (error: unknown) => boolean {
  if (!isListening) listen();
  const watch = { lost: false };
  watches.set(Context.current(), watch);
  return (error) => watch.lost || saysLost(error);
}

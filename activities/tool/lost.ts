// Tells a tool that plainly failed from one whose request was sent and never answered. The second may have taken
// effect.
import { subscribe } from 'node:diagnostics_channel';
import { asyncLocalStorage, Context } from '@temporalio/activity';
import { causesOf, LOST, wasNeverSent } from '../../util/errors.ts';

/** With these statuses a gateway says that it got no answer either. */
const GATEWAY = [502, 504];

type Failure = { code?: unknown; status?: unknown; statusCode?: unknown };

const errorsIn = (error: unknown) =>
  causesOf(error).filter((cause): cause is Error & Failure => cause instanceof Error);

function saysLost(error: unknown): boolean {
  const isLost = (cause: Error & Failure) =>
    [cause.code, cause.name, cause.constructor.name].some((word) => LOST.test(String(word))) ||
    GATEWAY.includes(Number(cause.status ?? cause.statusCode));
  return errorsIn(error).some(isLost) && !wasNeverSent(error);
}

// A tool often wraps or replaces the error, so its requests through `fetch` and `node:http` are watched too.
type Answer = { statusCode: number; destroyed?: boolean; complete?: boolean };
type Exchange = { response?: Answer; error?: unknown };
type Message = Exchange & { request: { method: string } };

/**
 * `watched` lists, for each activity, its requests that could have an effect. `exchanges` finds one by its request
 * object.
 */
const watched = new WeakMap<object, Exchange[]>();
const exchanges = new WeakMap<object, Exchange>();
let isListening = false;

function listen(): void {
  isListening = true;
  for (const name of ['undici:request:create', 'http.client.request.created']) {
    subscribe(name, (message) => {
      const { request } = message as Message;
      const own = watched.get(asyncLocalStorage.getStore() ?? request);
      if (own && !['GET', 'HEAD', 'OPTIONS'].includes(request.method)) exchanges.set(request, own[own.push({}) - 1]!);
    });
  }
  const progress = [
    'undici:request:headers',
    'undici:request:error',
    'http.client.response.finish',
    'http.client.request.error',
  ];
  for (const name of progress) {
    subscribe(name, (message) => {
      const { request, ...news } = message as Message;
      Object.assign(exchanges.get(request) ?? {}, news);
    });
  }
}

function isUnanswered({ response, error }: Exchange): boolean {
  if (!response) return !wasNeverSent(error);
  const brokeOff = error !== undefined || (response.destroyed === true && !response.complete);
  return GATEWAY.includes(response.statusCode) || (response.statusCode < 300 && brokeOff);
}

/** Call it before a tool runs. It returns a function that says whether an error of the tool leaves its effect in doubt. */
export function watchRequests(): (error: unknown) => boolean {
  if (!isListening) listen();
  const own: Exchange[] = [];
  watched.set(Context.current(), own);
  return (error) => own.some(isUnanswered) || saysLost(error);
}

// The client over HTTP. It needs only fetch, so it runs in browsers and on edge runtimes too.
import { type ErrorCode, hasCode, PerdureError, QuotaError } from '../../agents/errors.ts';
import type { RunResult } from '../../core/run.ts';
import { anyOf } from '../../util/abort.ts';
import { randomId } from '../../util/random.ts';
import type { Backend, EventOptions, Receipt, StreamItem } from '../backend.ts';
import { Client } from '../client.ts';
import type { RequestSummary } from '../summaries.ts';
import { at, type RemoteOptions, type Sending, SILENCE_MS, Transport } from './transport.ts';
import type { Caller } from './wire.ts';

export { PerdureError, QuotaError };
export type * from '../types.ts';
export type { Caller, RemoteOptions };

/** The backend of a client over HTTP. */
export type RemoteBackend = Backend & {
  /** Who the server takes this client to be. */
  me(): Promise<Caller>;
};
/** A client that reaches Perdure through its HTTP API. */
export type RemoteClient = Client<RemoteBackend>;

/** How long the server holds a request for a result. It is below the timeout of common proxies. */
const POLL_SECONDS = 25;
const CONNECT_MS = 10_000;
/** How many more times a request that is safe to repeat is sent. */
const RESENDS = 3;
/** How many ids go in one request, to keep its URL short enough. */
const IDS_AT_ONCE = 100;

const FIXES: Partial<Record<ErrorCode, string>> = {
  unavailable: ' Check the url, and that `perdure serve` or `perdure dev` runs.',
  forbidden: " Give the server's PERDURE_API_KEY as apiKey.",
};

/** Connects to Perdure's HTTP API. Throws `unavailable` if nothing answers, and `forbidden` if the key is refused. */
export async function connect(options: RemoteOptions): Promise<RemoteClient> {
  const http = new Transport(options);
  await http.json('GET', '/me', { signal: AbortSignal.timeout(CONNECT_MS) }).catch((error: unknown) => {
    throw error instanceof PerdureError
      ? new PerdureError(error.code, `${error.message}${FIXES[error.code] ?? ''}`)
      : error;
  });
  return new Client(remoteBackend(http));
}

function remoteBackend(http: Transport): RemoteBackend {
  const get = <T>(path: string, query?: Sending['query']) => http.json<T>('GET', path, { query });
  const post = <T>(path: string, body?: unknown) => http.json<T>('POST', path, { body });
  const remove = (path: string, query: Sending['query']) => http.json<void>('DELETE', path, { query });
  type Started = { id: string };
  const postWithId = <T>(path: string, body: { id?: string; agent?: string }, files?: Blob[]) =>
    postWithRetries<T>(http, path, { body: { ...body, id: body.id ?? randomId() }, files });

  return {
    me: () => get('/me'),
    agents: () => get('/agents'),
    start: async (agent, { files, ...options }) =>
      (await postWithId<Started>('/runs', { ...options, agent }, files)).id,
    list: (filter) => get('/runs', filter),
    describe: async (id) => get(at`/runs/${id}`),
    events: (id, options) => events(http, id, options),
    result: (id, signal) => result(http, id, signal),
    async signal(id, name, payload) {
      const send = name === 'message' ? postWithId : post;
      return (await send<{ receipt: Receipt }>(at`/runs/${id}/${name}`, payload as object)).receipt;
    },
    async requests({ ids, ...filter }) {
      if (!Array.isArray(ids)) return get('/requests', filter);
      const found = [];
      for (let start = 0; start < ids.length; start += IDS_AT_ONCE) {
        const some = ids.slice(start, start + IDS_AT_ONCE).join();
        found.push(...(await get<RequestSummary[]>('/requests', { ...filter, ids: some })));
      }
      return found;
    },
    quotas: (filter) => get('/quotas', filter),
    stats: (filter) => get('/stats', filter),
    users: (filter) => get('/users', filter),
    async feedback(id, options) {
      // JSON would turn NaN into null, which takes the feedback back.
      const isUnsendable = typeof options?.score === 'number' && !Number.isFinite(options.score);
      if (isUnsendable) throw new PerdureError('invalid_input', 'score must be a number from 0 to 1.');
      return postWithRetries(http, at`/runs/${id}/feedback`, { body: options });
    },
    cancel: async (id) => post(at`/runs/${id}/cancel`),
    delete: async (id, options) => remove(at`/runs/${id}`, { ...options }),
    forget: async (user, options) => remove(at`/users/${user}`, { ...options }),
    fork: async (id, options) => (await postWithId<Started>(at`/runs/${id}/fork`, options)).id,
    retry: async (id, options) => (await postWithRetries<Started>(http, at`/runs/${id}/retry`, { body: options })).id,
    load: async (id, ref) => get(at`/runs/${id}/values/${ref.$blob}`),
    prompt: async (id, step) => get(at`/runs/${id}/steps/${String(step)}/prompt`),
    sessions: {
      list: (filter) => get('/sessions', filter),
      get: async (id, options) => get(at`/sessions/${id}`, options),
      clear: async (id, options) => http.json('POST', at`/sessions/${id}/clear`, { query: options }),
      delete: async (id, options) => remove(at`/sessions/${id}`, { ...options }),
    },
    memories: {
      list: (user, options) => get('/memories', { ...options, user }),
      add: (user, text, options) => http.json('POST', '/memories', { query: { ...options, user }, body: { text } }),
      update: async (user, id, text, options) =>
        http.json('PUT', at`/memories/${id}`, { query: { ...options, user }, body: { text } }),
      delete: async (user, id, options) => remove(at`/memories/${id}`, { ...options, user }),
      clear: (user, options) => remove('/memories', { ...options, user }),
    },
    evals: {
      list: (filter) => get('/evals', filter),
      get: async (id, options) => get(at`/evals/${id}`, options),
      compare: async (baseline, id, options) => get(at`/evals/${id}/comparison`, { ...options, baseline }),
      delete: async (id, options) => remove(at`/evals/${id}`, { ...options }),
      saveCase: async (run, options = {}) => http.json('PUT', at`/runs/${run}/case`, { body: options }),
      removeCase: async (run) => remove(at`/runs/${run}/case`, {}),
    },
    close: async () => http.close(),
  };
}

/** Posts a request that is safe to repeat, and sends it again if no answer comes. */
async function postWithRetries<T>(http: Transport, path: string, sending: Sending): Promise<T> {
  for (let failures = 0; ; failures++) {
    // Files may take any time to upload.
    const signal = sending.files?.length ? undefined : AbortSignal.timeout(SILENCE_MS);
    try {
      return await http.json<T>('POST', path, { ...sending, signal });
    } catch (error) {
      if (failures === RESENDS || !hasCode(error, 'unavailable')) throw error;
      await http.recover(error, failures);
    }
  }
}

async function* events(http: Transport, id: string, options: EventOptions): AsyncGenerator<StreamItem> {
  const { signal, ...query } = options;
  for (let failures = 0; !signal?.aborted; failures++) {
    try {
      for await (const data of http.stream(at`/runs/${id}/events`, { query, signal })) {
        const item = JSON.parse(data) as StreamItem;
        if ('seq' in item) query.after = item.seq;
        failures = 0;
        yield item;
      }
      return;
    } catch (error) {
      await http.recover(error, failures, signal);
    }
  }
}

async function result(http: Transport, id: string, signal?: AbortSignal): Promise<RunResult> {
  for (let failures = 0; ;) {
    signal?.throwIfAborted();
    try {
      const sending = { query: { wait: POLL_SECONDS }, signal: anyOf(AbortSignal.timeout(SILENCE_MS), signal) };
      const { id: _, ...answer } = await http.json<RunResult & { id: string }>('GET', at`/runs/${id}/result`, sending);
      if ('output' in answer) return answer;
      failures = 0;
    } catch (error) {
      await http.recover(error, failures++, signal);
    }
  }
}

import { Hono } from 'hono';
import { cors } from 'hono/cors';
import { checkOptions, PerdureError } from '../agents/errors.ts';
import type { Backend } from '../client/backend.ts';
import type { Client } from '../client/client.ts';
import type { DirectBackend } from '../client/direct/index.ts';
import { mayGuardInput } from '../client/direct/unchecked.ts';
import { type Caller, isOperator } from '../client/remote/wire.ts';
import { checksumOf } from '../store/unchecked.ts';
import { present } from '../util/json.ts';
import { tenantOf, viewOf } from './access.ts';
import { type AuthOptions, checkSource, type Identified, identifier, readOrigins } from './auth.ts';
import { codecRoutes } from './codec.ts';
import { explain, headersFor, HttpError } from './errors.ts';
import { privateIdFor } from './ids.ts';
import { openApi } from './openapi.ts';
import type { Context, Route } from './route.ts';
import { ROUTES } from './routes/index.ts';

/** Options for `createHandler()`. */
export interface HandlerOptions extends AuthOptions {
  /** The path that the handler is mounted at, such as `/perdure`. Default: the root. */
  basePath?: string;
  /** Whether to serve the dashboard as well as the API. Default true. */
  dashboard?: boolean;
  /**
   * Abort this when your server stops. Open streams then end, so that clients can resume them elsewhere, and requests
   * that wait for a run get 202. Default: never aborted.
   */
  signal?: AbortSignal;
  /** Called with each error whose details are hidden from the caller. Default: `console.error`. */
  onError?(this: void, error: unknown): void;
}

/** A fetch handler: takes a web-standard request and returns the response. */
export type Handler = (request: Request) => Promise<Response>;

/** Every route that needs a key. The codec's routes exist only with an encryption key. */
export function routesOf(backend: Backend): Route[] {
  const { engine } = backend as Partial<DirectBackend>;
  return engine?.keyring ? [...ROUTES, ...codecRoutes(engine.keyring, engine.store)] : ROUTES;
}

/** The API and the dashboard, as a fetch handler. It needs `apiKey`, `PERDURE_API_KEY` or `authenticate`. */
export function createHandler({ backend }: Client, options: HandlerOptions = {}): Handler {
  checkOptions('createHandler', options, 'apiKey authenticate origins hosts basePath dashboard signal onError');
  const { dashboard = true, signal: stopping = new AbortController().signal, onError = console.error } = options;
  const base = `/${options.basePath ?? ''}`.replace(/^\/+/, '/').replace(/\/$/, '');
  const identify = identifier(options);
  const { engine } = backend as Partial<DirectBackend>;
  const { store, origins: configured } = engine ?? {};
  const origins = readOrigins(options.origins ?? configured);
  const keyFor = async (agent: string, session: string, text: string) =>
    !engine || (await mayGuardInput(engine, { agent, session })) ? checksumOf(text) : text;
  const routes = routesOf(backend);
  const app = new Hono<{ Variables: { caller?: Caller } }>();

  app.use(async (c, next) => {
    checkSource(c.req.raw, origins, options.hosts);
    await next();
    c.header('x-content-type-options', 'nosniff');
    if (!c.res.headers.has('cache-control')) c.header('cache-control', 'no-store');
  });
  if (origins.length > 0) app.use(cors({ origin: origins, credentials: true, maxAge: 600 }));

  for (const route of routes) {
    // An agent's id may have slashes, which need no encoding.
    const path = route.path.replace('{agent}', ':agent{.+}').replaceAll(/{(\w+)}/g, ':$1');
    app.on(route.method, base + path, async (c) => {
      const request = c.req.raw;
      const identified = await identify(request);
      const { caller } = identified;
      c.set('caller', caller);
      const signal = AbortSignal.any([request.signal, stopping]);
      const tenant = tenantOf(caller, c.req.query('tenant'));
      const idFor: Context['idFor'] = (user, key, named) => privateIdFor(store, { user, tenant: tenant ?? named }, key);
      const view = viewOf(countedFor(backend, identified), identified, tenant);
      const context = { request, caller, signal, idFor, keyFor, backend: view };
      const explained = (error: unknown) => explain(error, isOperator(caller), onError).body;
      return route.serve({ ...context, explain: explained }, c.req.param());
    });
  }

  let document: object | undefined;
  app.get(`${base}/openapi.json`, () => Response.json((document ??= openApi(routes, base))));
  app.get(`${base}/health`, async () => {
    await backend.sessions.list({ limit: 1 }).catch((cause: unknown) => {
      throw Object.assign(new PerdureError('unavailable', 'The store does not answer.'), { cause });
    });
    return Response.json({ ok: true });
  });

  // The dashboard uses relative URLs, so its address has to end in a slash.
  if (dashboard && base) app.get(base, (c) => c.redirect(`./${base.split('/').at(-1)}/`));
  if (dashboard) {
    app.get(`${base}/*`, async (c) => {
      const { dashboardAsset } = await import('./dashboard/index.ts');
      return (await dashboardAsset(c.req.path.slice(base.length))) ?? c.notFound();
    });
  }

  app.notFound(({ req }) => {
    throw new HttpError(404, 'not_found', `There is no ${req.method} ${req.path}. See ${base}/openapi.json.`);
  });
  app.onError((error, c) => {
    const log = c.req.raw.signal.aborted ? () => {} : onError;
    const { status, body } = explain(error, isOperator(c.get('caller')), log);
    return Response.json(body, { status, headers: headersFor({ status, body }) });
  });
  return async (request) => app.fetch(request);
}

/** Makes a signed-in user's starts count against `quotas.signedIn`. The API key has no such quota. */
function countedFor(backend: Backend & Partial<DirectBackend>, { caller: { user, tenant }, context }: Identified) {
  if (user === undefined) return backend;
  return backend.signedInAs?.({ user, ...present({ tenant }), context: { ...context } }) ?? backend;
}

// Temporal's codec protocol, by which the Web UI and the `temporal` CLI have payloads decrypted.
import type { Payload } from '@temporalio/common';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { cors } from 'hono/cors';
import { z } from 'zod';
import { messageOf } from '../agents/errors.ts';
import { Keyring, mapValues } from './encryption.ts';
import { readOrigins } from './http/guard.ts';

/** The CLI sends a page of history at once. */
const MAX_BODY = 32 * 1024 * 1024;

const base64 = z.base64().transform((text) => Buffer.from(text, 'base64'));
const Body = z.object({
  payloads: z.array(z.object({ metadata: z.record(z.string(), base64).nullish(), data: base64.nullish() })).default([]),
});

/**
 * Answers `POST …/decode` and `POST …/encode`. It decrypts for whoever reaches it, so put it behind authentication.
 * `origins` are where the Web UI is served from.
 */
export function codecHandler(
  keys: string | string[] | Keyring,
  options: { origins?: string[] } = {},
): (request: Request) => Promise<Response> {
  const { codec } = keys instanceof Keyring ? keys : new Keyring(keys);
  const origins = readOrigins(options.origins);
  const refuse = (status: number, message: string) => Response.json({ message }, { status });
  const app = new Hono();

  app.use(cors({ origin: origins, credentials: true, allowMethods: ['POST'], maxAge: 600 }));
  app.use(bodyLimit({ maxSize: MAX_BODY, onError: () => refuse(413, `The limit is ${MAX_BODY} bytes.`) }));
  app.post('*', async (c) => {
    const origin = c.req.header('origin');
    if (origin !== undefined && !origins.includes(origin)) return refuse(403, `The origin ${origin} is not allowed.`);
    const action = c.req.path.split('/').at(-1);
    if (action !== 'encode' && action !== 'decode') return c.notFound();
    const body = Body.safeParse(await c.req.json().catch(() => undefined));
    if (!body.success) return refuse(400, 'The body must be { "payloads": [{ "metadata", "data" }] }, in base64.');
    return Response.json({ payloads: (await codec[action](body.data.payloads)).map(toJson) });
  });
  app.onError((error) => refuse(422, messageOf(error)));
  return async (request) => app.fetch(request);
}

function toJson({ metadata, data }: Payload) {
  const text = (bytes?: Uint8Array | null) => Buffer.from(bytes ?? []).toString('base64');
  return { metadata: mapValues(metadata, text), data: text(data) };
}

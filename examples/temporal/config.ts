import { gunzipSync, gzipSync } from 'node:zlib';
import type { Payload, PayloadCodec } from '@temporalio/common';
import { defineConfig } from 'perdure';
import { fraud, support } from './agents.ts';

const compress = ({ metadata, data }: Payload): Payload => ({
  metadata: { ...metadata, gzip: Buffer.from('1') },
  data: gzipSync(data ?? ''),
});

function expand(payload: Payload): Payload {
  const { gzip, ...metadata } = payload.metadata ?? {};
  return gzip ? { metadata, data: gunzipSync(payload.data!) } : payload;
}

const gzip: PayloadCodec = {
  encode: async (payloads) => payloads.map(compress),
  decode: async (payloads) => payloads.map(expand),
};

export default defineConfig({
  agents: [fraud, support],
  temporal: { payloadCodecs: [gzip] },
});

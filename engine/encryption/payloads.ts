// Temporal's payload codec: it encrypts everything that goes into a workflow's history.
import { extname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { DataConverter, Payload, PayloadCodec } from '@temporalio/common';
import { type Config, defineConfig } from '../../agents/config.ts';
import { Keyring, keyringOf } from '../../store/encryption/keyring.ts';
import { loadEnv } from '../dotenv.ts';

const ENCODING = 'binary/encrypted';
const KEY_ID = 'perdure-key';

/**
 * The data converter that Perdure uses with this config: its codecs, and then its encryption. Give it to your own
 * Temporal workers and clients. It is undefined if the config has neither.
 */
export function dataConverter(config: Config = {}): DataConverter | undefined {
  loadEnv(resolve(defineConfig(config).root ?? '.'));
  return dataConverterOf(config, keyringOf(config));
}

/** Perdure's encryption as a Temporal payload codec. The first key encrypts, and all decrypt. */
export function encryptionCodec(key: string | string[]): PayloadCodec {
  return payloadCodecOf(new Keyring(key));
}

export function dataConverterOf({ temporal }: Config, keyring?: Keyring): DataConverter | undefined {
  const payloadCodecs = [...(temporal?.payloadCodecs ?? []), ...(keyring ? [payloadCodecOf(keyring)] : [])];
  if (payloadCodecs.length === 0) return undefined;
  const failures = new URL(`./failures${extname(import.meta.url)}`, import.meta.url);
  return { payloadCodecs, failureConverterPath: fileURLToPath(failures) };
}

export function payloadCodecOf(keyring: Keyring): PayloadCodec {
  return {
    encode: async (payloads) => payloads.map((payload) => encode(keyring, payload)),
    decode: async (payloads) => payloads.map((payload) => decode(keyring, payload)),
  };
}

/** Encrypts one line of JSON with the payload's metadata, followed by the payload's data. */
function encode(keyring: Keyring, { metadata, data }: Payload): Payload {
  const header = JSON.stringify(mapValues(metadata, (bytes) => Buffer.from(bytes).toString('base64')));
  return {
    metadata: { encoding: Buffer.from(ENCODING), [KEY_ID]: Buffer.from(keyring.ids[0]) },
    data: keyring.encrypt(Buffer.concat([Buffer.from(`${header}\n`), data ?? Buffer.of()])),
  };
}

/** A payload that was never encrypted comes back as it is. */
function decode(keyring: Keyring, payload: Payload): Payload {
  const id = keyIdOf(payload);
  if (id === undefined) return payload;
  const plain = keyring.decrypt(id, Buffer.from(payload.data ?? []));
  const end = plain.indexOf('\n');
  const header = JSON.parse(plain.toString('utf8', 0, end)) as Record<string, string>;
  return { metadata: mapValues(header, (text) => Buffer.from(text, 'base64')), data: plain.subarray(end + 1) };
}

export function keyIdOf({ metadata }: Payload): string | undefined {
  const id = metadata?.[KEY_ID];
  return id && Buffer.from(id).toString('latin1', 0, 8);
}

export function mapValues<From, To>(record: Record<string, From> | null | undefined, change: (value: From) => To) {
  return Object.fromEntries(Object.entries(record ?? {}).map(([name, value]) => [name, change(value)]));
}

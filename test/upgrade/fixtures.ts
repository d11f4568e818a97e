// Where the release's recordings are kept, and how one is opened.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';
import { tempFolder } from '../support/engine.ts';
import { postgresUrl, query } from '../support/postgres.ts';
import { RELEASE } from '../support/release.ts';

export const VARIANTS = ['sqlite', 'sqlite-encrypted', 'postgres', 'postgres-encrypted'];

/** It protects nothing but these fixtures. */
const KEY = Buffer.from(Array.from({ length: 32 }, (_, index) => index * 8)).toString('hex');

const fileOf = (name) => join(import.meta.dirname, '../fixtures', RELEASE, `${name}.br`);

export const load = (name) => brotliDecompressSync(readFileSync(fileOf(name)));

export function save(name, content) {
  mkdirSync(dirname(fileOf(name)), { recursive: true });
  writeFileSync(fileOf(name), brotliCompressSync(content));
}

/** A config without agents, for an embedded server and a store that hold nothing yet. */
export async function emptyPlace(variant) {
  const root = tempFolder();
  return {
    root,
    stateFolder: root,
    temporal: { embedded: true },
    store: variant.startsWith('postgres') ? await postgresUrl() : join(root, 'store.db'),
    ...(variant.endsWith('encrypted') && { encryptionKey: KEY }),
  };
}

/** The same, with a copy of what the release left. */
export async function restoredPlace(variant) {
  const place = await emptyPlace(variant);
  writeFileSync(join(place.root, 'temporal.db'), load(`${variant}/temporal.db`));
  if (variant.startsWith('postgres')) await query(place.store, load(`${variant}/store.sql`).toString());
  else writeFileSync(place.store, load(`${variant}/store.db`));
  return place;
}

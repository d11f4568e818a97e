// The store records the ids of the keys that its data needs, so that a process which lacks one refuses to start.
import { randomBytes } from 'node:crypto';
import type { Database, Db } from '../database.ts';
import { LOCK_STORE } from '../lock.ts';
import { getMeta, setMeta } from '../meta.ts';
import { concealOwners } from '../quotas.ts';
import { Codec } from './codec.ts';
import { decryptText, encryptText, keyNotHeld, Keyring } from './keyring.ts';
import { Secret } from './secret.ts';

/**
 * Each key has a row `key:<id>` in `meta`. The value is this, or the time when the key stopped being used to encrypt.
 */
export const IN_USE = 'in use';
/** The row in `meta` that holds the store's secret, encrypted. */
export const SECRET = 'secret';
/**
 * Throws unless `keyring` has every key that the store needs. Records its first key, and creates the secret if there is
 * none.
 */
export async function openCodec(database: Database, keyring?: Keyring): Promise<Codec> {
  if (!keyring) return checkKeys(database.db, []).then(() => new Codec());
  // Under a lock, so that processes which start together agree on the secret, and a refused process writes nothing.
  return database.write(async (tx) => {
    if (database.kind === 'postgres') await LOCK_STORE.execute(tx);
    const [current] = keyring.ids;
    if ((await checkKeys(tx, keyring.ids)).get(current) !== IN_USE) await setMeta(tx, `key:${current}`, IN_USE);
    const stored = await getMeta(tx, SECRET);
    const secret = stored ? Buffer.from(decryptText(keyring, stored), 'base64') : randomBytes(32);
    if (!stored) await setMeta(tx, SECRET, encryptText(keyring, secret.toString('base64')));
    if (!stored) await concealOwners(tx, new Secret(secret));
    return new Codec(keyring, new Secret(secret));
  });
}

async function checkKeys(db: Db, ids: string[]): Promise<Map<string, string>> {
  const needed = await neededKeys(db);
  const lacking = [...needed.keys()].find((id) => !ids.includes(id));
  if (lacking) throw keyNotHeld(lacking);
  return needed;
}

export async function neededKeys(db: Db): Promise<Map<string, string>> {
  const rows = await db.selectFrom('meta').selectAll().where('key', 'like', 'key:%').execute();
  return new Map(rows.map(({ key, value }) => [key.slice('key:'.length), value]));
}

import type { Payload } from '@temporalio/common';
import { PerdureError } from '../../agents/errors.ts';
import { rekeyStore, releaseKeys } from '../../store/encryption/rekey.ts';
import { rebuildAll } from '../../store/knowledge/rebuild.ts';
import type { Engine } from '../engine.ts';
import { historyOf, startOf } from '../temporal/history.ts';
import { rawSchedules, runningIds } from '../temporal/listings.ts';
import { keyIdOf } from './payloads.ts';

/** `runs` and `schedules` may still need an older key: Temporal holds their payloads, which cannot be rewritten. */
export type Rekeyed = { values: number; runs: string[]; schedules: string[] };

/** Encrypts the whole store with the first key. Safe while workers run, and safe to repeat. */
export async function rekey(engine: Engine): Promise<Rekeyed> {
  const { store, keyring } = engine;
  if (!keyring) throw new PerdureError('invalid_config', 'There is no key. Set PERDURE_ENCRYPTION_KEY.');
  const [current, ...older] = keyring.ids;
  await rebuildAll(store.sql);
  const values = await rekeyStore(store.sql, current);

  const isOld = (args: Payload[]) => args.some((payload) => older.includes(keyIdOf(payload) ?? ''));
  const schedules = (await rawSchedules(engine)).filter(({ args }) => isOld(args)).map(({ id }) => id);
  // Some workflows have no row in the store: loads of knowledge, and scheduled runs that no worker has taken yet.
  const unlisted = [];
  for (const id of await runningIds(engine)) {
    const sealed = (await store.runs.get(id)) ? undefined : await historyOf({ temporal: engine.temporal }, id);
    const start = sealed && startOf(sealed);
    // A subagent that is just starting is covered by its root.
    if (!start?.parentWorkflowExecution && isOld(start?.input?.payloads ?? [])) unlisted.push(id);
  }
  const open = await releaseKeys(store.sql, current, { keep: schedules.length + unlisted.length > 0 });
  return { values, schedules, runs: [...open, ...unlisted] };
}

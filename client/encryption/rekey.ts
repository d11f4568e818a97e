import { PerdureError } from '../../agents/errors.ts';
import { rekeyStore, releaseKeys } from '../../store/keys.ts';
import { WORKFLOW_TYPE } from '../../workflows/contract.ts';
import type { Engine } from '../direct/engine.ts';
import { keyIdOf } from './keyring.ts';

/** `runs` and `schedules` may still need an older key: Temporal holds their payloads, which cannot be rewritten. */
export type Rekeyed = { values: number; runs: string[]; schedules: string[] };

/** Encrypts the whole store with the first key. Safe while workers run, and safe to repeat. */
export async function rekey(engine: Engine): Promise<Rekeyed> {
  const { store, keyring } = engine;
  if (!keyring) throw new PerdureError('invalid_config', 'There is no key. Set PERDURE_ENCRYPTION_KEY.');
  const [current, ...older] = keyring.ids;
  const values = await rekeyStore(store.sql, current);
  const schedules = await schedulesUnder(engine, older);
  return { values, schedules, runs: await releaseKeys(store.sql, current, { keep: schedules.length > 0 }) };
}

/** Nothing is decoded, since other projects in the namespace have other keys. */
async function schedulesUnder({ temporal, namespace }: Engine, keys: string[]): Promise<string[]> {
  const found = [];
  const service = temporal.workflowService;
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await service.listSchedules({ namespace, nextPageToken });
    for (const { scheduleId, info } of page.schedules) {
      if (!scheduleId || info?.workflowType?.name !== WORKFLOW_TYPE) continue;
      const { schedule } = await service.describeSchedule({ namespace, scheduleId });
      const args = schedule?.action?.startWorkflow?.input?.payloads ?? [];
      if (args.some((payload) => keys.includes(keyIdOf(payload) ?? ''))) found.push(scheduleId);
    }
    ({ nextPageToken } = page);
  } while (nextPageToken.length > 0);
  return found;
}

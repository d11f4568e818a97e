import type { Engine } from '../../engine/engine.ts';
import { accountsOf, callersContext } from '../../engine/quotas.ts';
import { checkName } from '../../engine/runs/checks.ts';
import { type JsonObject, present } from '../../util/json.ts';
import type { QuotaFilter } from '../backend.ts';
import type { QuotaStatus } from '../summaries.ts';
import { tenantIn } from './tenant.ts';

export async function quotas(engine: Engine, filter: QuotaFilter): Promise<QuotaStatus[]> {
  const { store, signedIn } = engine;
  await tenantIn(filter, 'user');
  const { user } = filter;
  const tenant = filter.tenant || undefined;
  if (user !== undefined) checkName('user', user);
  const own = signedIn?.user === user ? signedIn : undefined;
  const context = callersContext(engine, user) ?? (await latestContext(engine, { user, tenant })) ?? {};
  const accounts = await accountsOf({ ...engine, signedIn: own }, { ...present({ user, tenant }), context });
  return (await store.quotas.read(accounts)).map(({ of, measure, limit, per, used, resetsAt }) => ({
    of,
    measure,
    limit,
    used,
    left: Math.max(limit - used, 0),
    ...present({ per, resetsAt }),
  }));
}

/** A quota may be a function of the context, and the latest run has the most recent one. */
async function latestContext({ store }: Engine, filter: QuotaFilter): Promise<JsonObject | undefined> {
  const [latest] = await store.runs.list({ ...filter, limit: 1 });
  return latest && store.runs.contextOf(latest);
}

// Finds the quotas that hold for a run, and counts its start. The client counts so that it can refuse at once, and the
// worker because any Temporal client can start a run.
import { QuotaError, withCode } from '../agents/errors.ts';
import { type Quotas, type QuotaSubject, readCaps, SIGNED_IN } from '../agents/quotas.ts';
import type { RunArgs } from '../core/run.ts';
import type { Account, Reading } from '../store/quotas.ts';
import { present } from '../util/json.ts';
import { count } from '../util/text.ts';
import type { Engine } from './engine.ts';

type Counting = Pick<Engine, 'store' | 'quotas' | 'signedIn'>;

/** Nobody knows when an open run will end, so a caller with too many is told to try again after this long. */
const OPEN_RETRY_MS = 10_000;

/** The accounts that have a quota. It makes no query. */
export async function accountsOf({ store, quotas, signedIn }: Counting, run: QuotaSubject): Promise<Account[]> {
  const subjects: Record<keyof Quotas, QuotaSubject | undefined> = {
    user: run.user === undefined ? undefined : run,
    tenant: run.tenant === undefined ? undefined : run,
    signedIn,
  };
  const accounts: Account[] = [];
  for (const key of ['user', 'tenant', 'signedIn'] as const) {
    const [subject, rule] = [subjects[key], quotas?.[key] ?? (key === 'signedIn' ? SIGNED_IN : undefined)];
    if (!subject || !rule) continue;
    const caps = await withCode('hook_error', 'The quota could not be worked out', async () =>
      readCaps(key, typeof rule === 'function' ? await rule(subject) : rule),
    );
    const { tenant, user } = key === 'tenant' ? { ...subject, user: undefined } : subject;
    const owner = store.sql.codec.digest(JSON.stringify([store.id, key, tenant, user]));
    if (caps.length > 0) accounts.push({ of: key, user, tenant, owner, caps });
  }
  return accounts;
}

/** The context that `authenticate` gave, if it gave one and this user is the caller. */
export function callersContext({ signedIn }: Counting, user: string | undefined): QuotaSubject['context'] | undefined {
  return signedIn && signedIn.user === user && Object.keys(signedIn.context).length > 0 ? signedIn.context : undefined;
}

/** Counts the start of a root run once, or throws a `QuotaError`. Returns the accounts that it is counted in. */
export async function countStart(counting: Counting, id: string, args: RunArgs): Promise<Account[]> {
  const { store, quotas, signedIn } = counting;
  if (!(quotas ?? signedIn) || args.parent || args.eval) return [];
  const from = args.fork ?? args.retry;
  const source = from && (await store.runs.get(from.run));
  // The run that is forked or retried may be from when the user had another plan.
  const context = callersContext(counting, args.user) ?? (source ? store.runs.contextOf(source) : args.context) ?? {};
  const accounts = await accountsOf(counting, { ...present({ user: args.user, tenant: args.tenant }), context });
  const usedUp = accounts.length > 0 ? await store.quotas.countStart(accounts, id) : [];
  if (usedUp.length > 0) throw refusal(usedUp);
  return accounts;
}

/** The error for caps that are used up. It names the one that takes longest to have room again. */
export function refusal(usedUp: Reading[]): QuotaError {
  const waitFor = ({ resetsAt, period }: Reading) =>
    resetsAt === undefined ? period || OPEN_RETRY_MS : Math.max(resetsAt - Date.now(), 1);
  const longest = usedUp.reduce((a, b) => (waitFor(b) > waitFor(a) ? b : a));
  const { of, measure, limit, per } = longest;
  const [whose, wait] = [of === 'tenant' ? 'tenant' : 'user', waitFor(longest)];
  const amount = measure === 'cost' ? `$${limit}` : count(limit, measure === 'tokens' ? 'token' : 'run');
  const quota = `The ${whose}'s quota of ${amount} ${measure === 'open' ? 'at once' : `per ${per}`} is used up.`;
  const when = measure === 'open' ? 'when a run has ended' : `in ${inWords(wait)}`;
  return new QuotaError(limit === 0 ? quota : `${quota} Try again ${when}.`, wait);
}

/** Rounds up, so that whoever waits that long is not refused again. */
function inWords(milliseconds: number): string {
  const units = Object.entries({ day: 86_400_000, hour: 3_600_000, minute: 60_000 });
  const [unit, size] = units.find(([, length]) => milliseconds >= 2 * length) ?? ['second', 1000];
  return count(Math.ceil(milliseconds / size), unit);
}

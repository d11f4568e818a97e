// Holds model calls to the quotas on tokens and cost. A call reserves the most that it may spend, and waits while other
// calls have reserved all that is left. So calls run together far from a cap, and one at a time near it.
import { setTimeout as sleep } from 'node:timers/promises';
import { log } from '@temporalio/activity';
import type { ModelReply } from '../../agents/adapter.ts';
import { PerdureError } from '../../agents/errors.ts';
import { modelName } from '../../agents/model.ts';
import { NO_USAGE, totalTokens, type Usage } from '../../core/usage.ts';
import type { Engine } from '../../engine/engine.ts';
import { accountsOf, refusal } from '../../engine/quotas.ts';
import { ModelError } from '../../integrations/models/errors.ts';
import { hasPrice, usageOf } from '../../integrations/models/index.ts';
import type { Store } from '../../store/index.ts';
import { type Account, isReserved, isSpend, isUsedUp, RESERVATION_MS, type Spend } from '../../store/quotas.ts';
import { retryStore } from '../../store/retry.ts';
import { present } from '../../util/json.ts';
import type { Middleware, ModelCall } from '../middleware.ts';
import { estimateUsage, mostUsage, usageOfReply } from './ask.ts';

const LONGEST_PAUSE_MS = 500;

const spendOf = (usage: Usage): Spend => ({ tokens: Math.ceil(totalTokens(usage)), cost: usage.cost ?? 0 });

export function quotaMiddleware({ store, quotas }: Engine): Middleware {
  return {
    async model(call, next) {
      const { run } = call;
      if (run.eval !== null) return next(call);
      const subject = { ...present({ user: run.user, tenant: run.tenant }), context: store.runs.contextOf(run) ?? {} };
      const accounts = (await accountsOf({ store, quotas }, subject).catch(askAgain))
        .map((account) => ({ ...account, caps: account.caps.filter(isSpend) }))
        .filter(({ caps }) => caps.length > 0);
      if (accounts.length === 0) return next(call);
      await requirePrice(accounts, call);
      return metered(store, accounts, call, next);
    },
  };
}

/** A quota's function may read a database that is down. The call is retried, and the user is not shown the error. */
function askAgain(error: unknown): never {
  log.warn('A quota could not be worked out', { error });
  throw new ModelError('retry', 'The quota could not be worked out.');
}

async function requirePrice(accounts: Account[], { model }: ModelCall): Promise<void> {
  if (!accounts.some(({ caps }) => caps.some(({ measure }) => measure === 'cost')) || (await hasPrice(model))) return;
  const fix = 'Give the model a price: { input, output }, in US dollars per million tokens.';
  throw new PerdureError('model_error', `A quota on cost needs the price of ${modelName(model)}. ${fix}`);
}

async function metered(
  store: Store,
  accounts: Account[],
  call: ModelCall,
  next: (call: ModelCall) => Promise<ModelReply>,
) {
  const { model, request, stream } = call;
  const id = await reserve(
    store,
    call.essential ? accounts.map((account) => ({ ...account, caps: [] })) : accounts,
    call,
  );
  const renewal = setInterval(() => void store.quotas.renew(accounts, id).catch(() => {}), RESERVATION_MS / 4);
  let [heard, usage] = ['', NO_USAGE];
  const onDelta: typeof stream.onDelta = (kind, text) => ((heard += text), stream.onDelta(kind, text));
  try {
    const reply = await next({ ...call, stream: { ...stream, onDelta } });
    usage = await usageOfReply(model, request, reply);
    // A hosted tool with no known price leaves the cost unknown. The tokens still count.
    usage.cost ??= (await usageOf(model, reply.tokens)).cost;
    return reply;
  } catch (error) {
    // A provider charges for a call that was cancelled or broke off, and not for one that it refused.
    if (heard || stream.signal.aborted) usage = await estimateUsage(model, request, heard);
    throw error;
  } finally {
    // The reply has been paid for, so it is kept even if the store stays down.
    await retryStore(() => store.quotas.settle(accounts, id, spendOf(usage))).catch((error: unknown) => {
      log.warn('A model call could not be counted against its quotas', { error });
    });
    clearInterval(renewal);
  }
}

/** Returns the reservation's id once there is room, or throws a `QuotaError` once a cap is used up. */
async function reserve({ quotas }: Store, accounts: Account[], { model, request, stream: { signal } }: ModelCall) {
  const most = spendOf(await mostUsage(model, request));
  const id = crypto.randomUUID();

  let full = await retryStore(() => quotas.reserve(accounts, id, most), signal);
  for (let pause = 25; full.length > 0; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    if (full.some(isUsedUp)) throw refusal(full.filter(isUsedUp));
    await sleep(pause * (0.5 + Math.random()), undefined, { signal });
    // Waiting calls only read, so that they do not hold up the store's writers.
    full = (await retryStore(() => quotas.read(accounts), signal)).filter(isReserved);
    if (full.length === 0) full = await retryStore(() => quotas.reserve(accounts, id, most), signal);
  }
  return id;
}

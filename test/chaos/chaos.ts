import { setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster } from './cluster.ts';
import { faultsOf } from './faults.ts';
import { judge } from './judge.ts';
import { allDelivered, judgeNotifications } from './notified.ts';
import { beginsWithUpgrade, blockedJob, groupsOf, strikesOf, thingsOf } from './plan.ts';
import { tallyOf } from './tally.ts';
import { attend, start } from './user.ts';

const MAX_OPEN = 60;
/** When no reader has had an event for this long, the runs that are open are stuck. */
const STUCK_MS = 120_000;
/** A fault that has found nothing to strike gets another job after this long. */
const EXTRA_MS = 700;

/** `lastJobs` start when the faults are over and all other jobs have ended. */
export async function chaos(folder, { seed, runs, faults, kinds, lastJobs = [], say = (_line) => {}, ...controls }) {
  const strikes = strikesOf(seed, faults, kinds);
  await using stack = new AsyncDisposableStack();
  const cluster = await startCluster(stack, folder, { onRelease: beginsWithUpgrade(strikes), controls });

  const began = Date.now();
  const giveUp = new AbortController();
  const { signal } = giveUp;
  setMaxListeners(0, signal);
  const watchdog = setTimeout(() => giveUp.abort(), STUCK_MS);
  stack.defer(() => (clearTimeout(watchdog), giveUp.abort()));
  const [groups, events, bystanders] = [[], [], []];
  const world = { cluster, signal, onEvent: (event) => (events.push(event), watchdog.refresh()) };
  const [planned, spare, flows] = [groupsOf(seed, 'run', runs), groupsOf(seed, 'extra'), groupsOf(seed, 'flow')];
  let [admitted, extra, ended] = [0, 0, 0];
  const open = () => admitted + extra - ended;

  /** Returns how many jobs it has begun. */
  function admit(jobs) {
    const group = jobs.map((job) => ({ ...job, runs: [] }));
    groups.push(group);
    cluster.mishaps.plan(group.flatMap(thingsOf));
    serve(group).catch(ignoreAbort);
    return group.length;
  }
  let guardable = 0;
  /** Every second group is guarded, once the release's workers have gone. Every third of those has a blocked job beside it, and each of the others a flow. */
  function admitPlanned(jobs) {
    if (!cluster.mishaps.enabled || guardable++ % 2 === 1) return admit(jobs);
    if (guardable % 6 === 1) add(blockedJob(`blocked-${guardable}`, guardable % 12 === 1 ? 'input' : 'reply'));
    else add({ ...flows.next().value[0], session: undefined, isFlow: true });
    return admit(jobs.map((job) => ({ ...job, guarded: true })));
  }
  async function serve(group) {
    // The runs of a session start without waiting for each other, and have to go one at a time.
    for (const job of group) {
      await start(job, world);
      attend(job, world).then(() => ended++, ignoreAbort);
    }
  }
  async function admitUpTo(count) {
    while (admitted < count) {
      if (open() < MAX_OPEN) admitted += admitPlanned(planned.next().value);
      else await sleep(50, undefined, { signal });
    }
  }
  async function allEnded() {
    while (open() > 0) await sleep(50, undefined, { signal });
  }
  /** A fault counts only if runs are open, so this waits for that too. */
  async function until(isMet, { startsRuns = true } = {}) {
    for (let waited = 20; !isMet() || (startsRuns && open() === 0); waited += 20) {
      if (waited > STUCK_MS) giveUp.abort();
      if (startsRuns && waited % EXTRA_MS === 0 && open() < MAX_OPEN) extra += admit(spare.next().value);
      await sleep(20, undefined, { signal });
    }
  }

  const add = (job) => (extra += admit([job]));
  const strike = faultsOf(cluster, { until, add, events, bystanders });
  const tried = [];
  try {
    for (const [index, fault] of strikes.entries()) {
      // A fast machine must not end the runs before the fault comes, so half of them start just ahead of it.
      await admitUpTo((runs * (index + 0.5)) / faults);
      await sleep(fault.delay);
      await admitUpTo((runs * (index + 1)) / faults);
      tried.push({ kind: fault.kind, proof: await strike[fault.kind]({ ...fault, number: index + 1 }) });
      say(`${secondsSince(began)} s: ${ended} jobs ended, ${open()} open, after fault ${index + 1} (${fault.kind})`);
    }
    await admitUpTo(runs);
    await allEnded();
    lastJobs.forEach(add);
    await allEnded();
  } catch (error) {
    ignoreAbort(error);
  }
  await allDelivered(cluster, STUCK_MS);
  const seconds = secondsSince(began);

  for (const run of groups.flat().flatMap(({ runs }) => runs)) {
    const stored = cluster.client.backend.events(run.id, { deltas: false, follow: false });
    run.log = await Array.fromAsync(stored).catch(() => []);
  }
  const [{ ledger }, { accepted: notifications }, { leaks }] = [cluster.bank, cluster.pager, cluster];
  leaks.check('the pager', notifications);
  await leaks.checkStored(folder, cluster.store);
  const findings = [
    ...cluster.crashes,
    ...judge(groups, { ledger, mishaps: cluster.mishaps.happened, bystanders }),
    ...judgeNotifications(events, notifications),
    ...leaks.findings,
  ];
  const struck = [];
  for (const [index, { kind }] of strikes.entries()) {
    const proof = tried[index]?.proof;
    if (typeof proof === 'function' ? proof() : proof) struck.push(kind);
    else findings.push(`missed: fault ${index + 1} (${kind}) did not strike`);
  }
  for (const [name, lines] of Object.entries({ ledger, events, notifications })) {
    writeFileSync(join(folder, `${name}.jsonl`), lines.map((line) => `${JSON.stringify(line)}\n`).join(''));
  }
  return { findings, ended, extra, struck, seconds, tally: tallyOf(groups, ledger, events, notifications) };
}

const secondsSince = (time) => Math.round((Date.now() - time) / 1000);

function ignoreAbort(error) {
  if (error.name !== 'AbortError') throw error;
}

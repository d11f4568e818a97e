import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'perdure/client';
import { startCluster } from './cluster.ts';
import { judge } from './judge.ts';
import { ledgerIn } from './ledger.ts';
import { planOf } from './plan.ts';
import { attend, start } from './user.ts';

const MAX_OPEN = 60;
/** When no reader has had an event for this long, the runs that are open are stuck. */
const STUCK_MS = 120_000;

/** A fault counts only if it strikes while runs are open. */
export async function chaos(folder, { claims = true, say = (_line) => {}, ...size }) {
  const { runs, faults } = size;
  const { groups, strikes } = planOf(size);
  const ledger = ledgerIn(folder);
  const seen = new Map(groups.flat().map((job) => [job, { events: [], garbled: [], log: [] }]));
  const cluster = await startCluster(folder, { claims });
  try {
    await using client = await connect(cluster.config);
    const began = Date.now();
    const giveUp = new AbortController();
    const { signal } = giveUp;
    setMaxListeners(0, signal);
    const watchdog = setTimeout(() => giveUp.abort(), STUCK_MS);
    let [admitted, ended] = [0, 0];
    const isBusy = () => admitted > ended && !signal.aborted;

    async function serve(group) {
      admitted += group.length;
      // The runs of a session start without waiting for each other, and have to take turns.
      for (const job of group) {
        const run = await start(client, job, signal);
        const world = { ledger, signal, onEvent: () => watchdog.refresh() };
        attend(run, job, seen.get(job), world).then(() => ended++, ignoreAbort);
      }
    }
    const waiting = [...groups];
    async function admitUpTo(count) {
      while (waiting.length > 0 && admitted < count && !signal.aborted) {
        if (admitted - ended < MAX_OPEN) serve(waiting.shift()).catch(ignoreAbort);
        else await sleep(50);
      }
    }

    const struck = [];
    for (const [index, fault] of strikes.entries()) {
      if (signal.aborted) break;
      // A fast machine must not end the runs before the fault comes, so half of them start just ahead of it.
      await admitUpTo((runs * (index + 0.5)) / faults);
      await sleep(fault.delay);
      await cluster.ready(fault);
      await admitUpTo((runs * (index + 1)) / faults);
      if (isBusy() && (await cluster.strike(fault, isBusy))) struck.push(fault.kind);
      say(`${ended} of ${runs} runs ended, ${admitted - ended} open, after ${struck.length} faults (${fault.kind})`);
    }
    await admitUpTo(runs);
    while (isBusy()) await sleep(50);
    clearTimeout(watchdog);
    const seconds = Math.round((Date.now() - began) / 1000);

    const begun = groups.slice(0, groups.length - waiting.length);
    for (const job of begun.flat()) {
      const stored = client.backend.events(job.name, { deltas: false, follow: false });
      seen.get(job).log = await Array.fromAsync(stored).catch(() => []);
    }
    const { findings, tally } = judge(begun, (job) => seen.get(job), ledger.read());
    const sessions = begun.filter((group) => group.length > 1).length;
    return { findings: [...cluster.crashes, ...findings], ended, struck, seconds, sessions, ...tally };
  } finally {
    await cluster.stop();
  }
}

function ignoreAbort(error) {
  if (error.name !== 'AbortError') throw error;
}

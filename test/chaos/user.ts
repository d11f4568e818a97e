// An application and the person at it. It starts a run, reads its stream, decides its approvals, says "try again" until
// the model has finished, and repeats whatever an outage refuses.
import { setTimeout as sleep } from 'node:timers/promises';
import { isEnding } from '../../core/events.ts';
import { mark } from './leaks.ts';
import { refused } from './model.ts';
import { MOST_TRIES, thingsOf } from './plan.ts';

async function persist(attempt, signal) {
  for (;;) {
    try {
      return await attempt();
    } catch {
      await sleep(500, undefined, { signal });
    }
  }
}

/** Starts the job's next run. `job.runs` fills as it goes, so that the judge has it even of a run that never ends. */
export async function start(job, { cluster, signal }) {
  const { name, session, steps, tries, limits, guarded, blocked, isFlow, runs } = job;
  const isFirst = runs.length === 0;
  const id = isFirst ? name : `${name}-again-${runs.length}`;
  const note = guarded ? mark('input', { blocked: blocked === 'input' }) : undefined;
  const input = JSON.stringify({
    name,
    note,
    ...(isFirst ? { steps, tries, guarded, blocked } : { say: 'Try again.' }),
  });
  runs.push({ id, events: [], garbled: [], log: [] });
  await persist(
    () => cluster.client.start(isFlow ? 'routine' : guarded ? 'desk' : 'clerk', { id, session, input, limits }),
    signal,
  );
}

export async function attend(job, world) {
  for (;;) {
    const { answer } = await follow(job, job.runs.at(-1), world);
    if (!answer || answer.finished || !job.session || job.runs.length === MOST_TRIES) return;
    await start(job, world);
  }
}

async function follow(job, seen, { cluster, signal, onEvent }) {
  const withRun = (use) => persist(async () => use(await cluster.client.get(seen.id)), signal);
  const texts = new Map();
  const decisions = [];

  async function decide(approval) {
    const reason = await objectionTo(approval, job, cluster);
    if (reason) return withRun((run) => run.reject(approval.id, { reason }));
    cluster.bank.ledger.push({ kind: 'approved', call: approval.call ?? approval.id });
    return withRun((run) => run.approve(approval.id));
  }

  async function read(run) {
    const reading = { after: seen.events.at(-1)?.seq, signal: AbortSignal.any([signal, cluster.clientRetired]) };
    for await (const item of run.events(reading)) {
      cluster.leaks.check('a reader', item);
      const step = `${item.run} ${item.step}`;
      if (item.type === 'text_delta') texts.set(step, (texts.get(step) ?? '') + item.text);
      if (item.type === 'attempt_withdrawn') texts.delete(step);
      if (item.type === 'model_replied' && texts.get(step) !== item.text) seen.garbled.push(step);
      if (item.type === 'approval_requested') decisions.push(decide(item.approval).catch(() => {}));
      if (!item.seq) continue;
      seen.events.push(item);
      onEvent(item);
    }
  }

  // After an upgrade, the new client reads on from where the old one was.
  while (!seen.events.some((event) => event.run === seen.id && isEnding(event))) {
    await withRun(read);
    signal.throwIfAborted();
  }
  await Promise.all(decisions);
  const failure = (error) => (error.run && error.code !== 'unavailable' ? { error } : Promise.reject(error));
  const { output, error } = await withRun((run) => run.result({ signal }).catch(failure));
  return Object.assign(seen, { error, answer: output && JSON.parse(output) });
}

/** The person looks at the bank only when Perdure gives a reason to. Looking every time would hide a missing protection. */
async function objectionTo({ tool, input, reason }, job, cluster) {
  const forbidden = thingsOf(job).some((thing) => thing.name === input.name && thing.forbidden);
  if (forbidden) return `It is not allowed. ${refused([input.name])}`;
  if (!reason) return undefined;

  const names = input.task ? thingsOf(JSON.parse(input.task)).map(({ name }) => name) : [input.name ?? tool];
  // What is not in the ledger may yet come from a worker that was given up for dead.
  await cluster.settle(names);
  const happened = names.filter(cluster.bank.hasHappened);
  return happened.length > 0 ? `It has happened already. ${refused(happened)}` : undefined;
}

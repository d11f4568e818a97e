// An application: it starts a run, reads its stream, decides its approvals, and tries again whatever an outage refuses.
import { setTimeout as sleep } from 'node:timers/promises';
import { callsOf } from './plan.ts';

export async function persist(attempt, signal) {
  for (;;) {
    try {
      return await attempt();
    } catch {
      await sleep(500, undefined, { signal });
    }
  }
}

export function start(client, { name, session, steps }, signal) {
  return persist(() => client.start('clerk', { id: name, session, input: JSON.stringify({ name, steps }) }), signal);
}

/** Fills `seen` as it goes, so that the judge has it even of a run that never ends. */
export async function attend(run, job, seen, { ledger, signal, onEvent }) {
  const calls = new Map(callsOf(job).map((call) => [call.name, call]));
  const texts = new Map();
  const decisions = [];

  function decide({ id, input: { name } }) {
    // A tool that needs no approval asks for one after a call of it whose outcome is unknown.
    if (calls.get(name).allowed === false) return persist(() => run.reject(id), signal);
    ledger.write('approved', name);
    return persist(() => run.approve(id), signal);
  }

  await persist(async () => {
    for await (const item of run.events({ after: seen.events.at(-1)?.seq, signal })) {
      const step = `${item.run} ${item.step}`;
      if (item.type === 'text_delta') texts.set(step, (texts.get(step) ?? '') + item.text);
      if (item.type === 'attempt_withdrawn') texts.delete(step);
      if (item.type === 'model_replied' && texts.get(step) !== item.text) seen.garbled.push(step);
      if (item.type === 'approval_requested') decisions.push(decide(item.approval).catch(() => {}));
      if (!item.seq) continue;
      seen.events.push(item);
      onEvent();
    }
  }, signal);
  await Promise.all(decisions);
  signal.throwIfAborted();
  const failure = (error) => (error.run && error.code !== 'unavailable' ? { error } : Promise.reject(error));
  seen.result = await persist(() => run.result({ signal }).catch(failure), signal);
}

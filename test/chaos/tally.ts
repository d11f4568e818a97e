// What happened in a test, to show how much it has put to the proof.
import { callsOf } from './judge.ts';

export function tallyOf(groups, ledger, events, notifications) {
  const jobs = groups.flat();
  const calls = jobs.flatMap(callsOf);
  const count = (list, isCounted) => list.filter(isCounted).length;
  const acted = new Set(ledger.flatMap(({ kind, call }) => (kind === 'effect' ? call : [])));

  // Each of these would have been a second effect, but for a doubt.
  const firsts = new Map(calls.filter(({ id }) => acted.has(id)).map((call) => [call.name, call]));
  const stopped = calls.filter(({ doubted, outcome, name }) => doubted && outcome === 'rejected' && firsts.has(name));
  const isElsewhere = (call, field) => firsts.get(call.name)[field] !== call[field];

  return {
    sessions: count(groups, ([job]) => job.session),
    laterRuns: jobs.flatMap(({ runs }) => runs.slice(1)).length,
    subagents: count(events, ({ type, child }) => type === 'tool_started' && child),
    flows: count(jobs, ({ isFlow }) => isFlow),
    flowEffects: count(ledger, ({ kind, name }) => kind === 'effect' && name.startsWith('flow-')),
    upgraded: count(events, ({ type }) => type === 'run_upgraded'),
    handOffs: count(events, ({ type }) => type === 'handed_off'),
    masked: count(events, ({ verdict }) => verdict === 'replaced'),
    blocked: count(events, ({ verdict }) => verdict === 'blocked'),
    notifications: new Set(notifications.map(({ id }) => id)).size,
    effects: count(ledger, ({ kind }) => kind === 'effect'),
    sameKey: count(ledger, ({ kind }) => kind === 'same key'),
    events: events.length,
    early: count(calls, ({ isEarly, outcome }) => isEarly && outcome === 'ok'),
    errors: count(calls, ({ outcome }) => outcome === 'error'),
    unknown: count(calls, ({ outcome }) => outcome === 'unknown'),
    unknownWithEffect: count(calls, ({ id, outcome }) => outcome === 'unknown' && acted.has(id)),
    doubtedAndRun: count(calls, ({ doubted, outcome }) => doubted && outcome === 'ok'),
    stoppedInRun: count(stopped, (call) => !isElsewhere(call, 'run')),
    stoppedInOtherSubagent: count(stopped, (call) => isElsewhere(call, 'run') && call.run.includes('.')),
    stoppedInLaterRun: count(stopped, (call) => isElsewhere(call, 'attempt') && !call.run.includes('.')),
    stoppedSubagents: count(calls, ({ tool, outcome }) => tool === 'helper' && outcome === 'rejected'),
  };
}

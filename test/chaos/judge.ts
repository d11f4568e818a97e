// Compares what Perdure said with the plan and the ledger. Each finding starts with its kind.
import { callsOf } from './plan.ts';

export function judge(groups, seenOf, ledger) {
  const findings = [];
  const tally = { effects: 0, approved: 0, rejected: 0, subagents: 0, events: 0, unknown: 0, unknownWithEffect: 0 };
  const lines = Map.groupBy(ledger.keys(), (index) => ledger[index]);
  const linesOf = (kind, name) => lines.get(`${kind} ${name}`) ?? [];

  function judgeCall({ tool, name, allowed }, outcome, hasEnded) {
    const effects = linesOf('effect', name);
    const isUnknown = outcome === 'unknown';
    const wanted = allowed === false ? 'rejected' : 'ok';
    const hasEffect = tool === 'pay' || tool === 'refund';
    if (effects.length > 1) findings.push(`repeated: ${name} took effect ${effects.length} times`);
    if (tool === 'refund' && effects.length > 0 && !(linesOf('approved', name)[0] < effects[0])) {
      findings.push(`unapproved: ${name} took effect before anyone approved it`);
    }
    if ((outcome || hasEnded) && outcome !== wanted && !(isUnknown && hasEffect && wanted === 'ok')) {
      findings.push(`wrong: ${name} ended as ${outcome}, not as ${wanted}`);
    }
    if (hasEffect && outcome === 'ok' && effects.length === 0) findings.push(`wrong: ${name} is ok, and had no effect`);
    tally.effects += effects.length;
    tally.approved += Number(allowed === true);
    tally.rejected += Number(allowed === false);
    tally.subagents += Number(tool === 'helper');
    tally.unknown += Number(isUnknown);
    tally.unknownWithEffect += Number(isUnknown && effects.length > 0);
  }

  function judgeRun(job) {
    const { events, garbled, result, log } = seenOf(job);
    if (!result) findings.push(`stuck: ${job.name} stands at ${events.at(-1)?.type ?? 'its start'}`);
    else if (result.error) findings.push(`lost: ${job.name} failed with ${result.error.code}: ${result.error.message}`);
    else if (log.at(-1)?.type !== 'run_completed') findings.push(`lost: the log of ${job.name} lacks its end`);

    const isWhole = events.every(({ seq, id }, index) => seq === index + 1 && id === log[index]?.id);
    if (!isWhole || (result && events.length !== log.length))
      findings.push(`gap: the reader of ${job.name} did not get its log`);
    for (const step of garbled) findings.push(`gap: the deltas of step ${step} do not add up to its reply`);
    tally.events += events.length;

    const outcomes = outcomesIn(events);
    for (const call of callsOf(job)) judgeCall(call, outcomes.get(call.name), result?.output !== undefined);
    return result?.output && Number(result.output.replace(`${job.name} is turn `, ''));
  }

  for (const group of groups) {
    const turns = group.map(judgeRun).sort((a, b) => a - b);
    if (!turns.includes(undefined) && turns.some((turn, index) => turn !== index + 1)) {
      findings.push(
        `wrong: the runs of ${group[0].session ?? group[0].name} saw themselves as turns ${turns.join(', ')}`,
      );
    }
  }
  return { findings, tally };
}

/** By the names that calls have in the plan. */
function outcomesIn(events) {
  const calls = events.flatMap((event) => (event.type === 'model_replied' ? event.calls : []));
  const names = new Map(calls.map(({ id, input }) => [id, input.name ?? JSON.parse(input.task).name]));
  const finished = events.filter(({ type }) => type === 'tool_finished');
  return new Map(finished.map(({ call, outcome }) => [names.get(call), outcome]));
}

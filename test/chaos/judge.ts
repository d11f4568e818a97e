// Compares the ledger with what the users asked for, and with what Perdure said. Each finding starts with its kind.
import { done } from './model.ts';
import { nameIn, thingsOf } from './plan.ts';
import { PLANNED_FAILURE } from './provider.ts';

export function judge(groups, { ledger, mishaps, bystanders }) {
  const lines = Map.groupBy(ledger, ({ kind, name }) => `${kind} ${name}`);
  const findings = [];

  /** Effects are counted for the thing, whichever call, subagent or run they came from. */
  function judgeThing({ tool, name, forbidden }, calls, hasEnded) {
    const effects = lines.get(`effect ${name}`) ?? [];
    const isWanted = !forbidden && tool !== 'look' && tool !== 'helper';
    if (effects.length > 1) findings.push(`repeated: ${name} took effect ${effects.length} times`);
    if (hasEnded && isWanted && effects.length === 0) findings.push(`missing: ${name} never took effect`);
    const isApproved = (effect) =>
      ledger.slice(0, ledger.indexOf(effect)).some(({ kind, call }) => kind === 'approved' && call === effect.call);
    if (tool === 'refund' && !effects.every(isApproved)) {
      findings.push(`unapproved: ${name} took effect before anyone approved it`);
    }

    for (const { id, key, outcome, output } of calls.filter((call) => call.outcome)) {
      if (tool === 'look' && outcome === 'ok' && output !== done(name))
        findings.push(`wrong: ${id} for ${name} has the result ${output}`);
      // A flow's call that a person lets run again has the first call's key, by which the bank knows it.
      const acted = effects.some(({ call }) => call === id || (call === key && outcome === 'ok'));
      const canBe = {
        ok: acted || tool === 'look' || tool === 'helper',
        unknown: isWanted,
        error: !acted && mishaps.has(name),
        rejected: !acted,
        not_started: !acted,
      };
      if (!canBe[outcome])
        findings.push(`wrong: ${id} for ${name} is ${outcome}, and had ${acted ? 'an' : 'no'} effect`);
      if (outcome !== 'ok' && !mishaps.has(name) && bystanders.some(({ call }) => call === id)) {
        findings.push(`disturbed: ${id} for ${name} is ${outcome}, beside a blocking tool`);
      }
    }
  }

  function judgeRun({ id, events, garbled, answer, error, log }, { blocked }) {
    if (blocked) {
      if (error?.code !== 'blocked') findings.push(`wrong: the ${blocked} of ${id} was not blocked`);
    } else if (error) findings.push(`lost: ${id} failed with ${error.code}: ${error.message}`);
    else if (!answer) findings.push(`stuck: ${id} stands at ${events.at(-1)?.type ?? 'its start'}`);
    else if (log.at(-1)?.type !== 'run_completed') findings.push(`lost: the log of ${id} lacks its end`);
    for (const { type, run, code, message } of events) {
      if (type === 'run_failed' && run !== id && !message.includes(PLANNED_FAILURE))
        findings.push(`lost: the subagent ${run} failed with ${code}: ${message}`);
    }

    const isWhole = events.every((event, index) => event.seq === index + 1 && event.id === log[index]?.id);
    if (!isWhole || ((answer || error) && events.length !== log.length))
      findings.push(`gap: the reader of ${id} did not get its log`);
    for (const step of garbled) findings.push(`gap: the deltas of step ${step} do not add up to its reply`);
  }

  for (const job of groups.flat()) {
    for (const run of job.runs) judgeRun(run, job);
    const calls = Map.groupBy(callsOf(job), ({ name }) => name);
    const hasEnded = job.runs.length > 0 && job.runs.every(({ answer }) => answer);
    for (const thing of thingsOf(job)) judgeThing(thing, calls.get(thing.name) ?? [], hasEnded);
  }
  for (const group of groups) {
    const events = group.flatMap((job) => job.runs.flatMap((run) => run.events));
    const handOffs = events.filter(({ type }) => type === 'handed_off').length;
    // The first run hands off, and the session's later runs go straight to the holder.
    if (group[0].guarded && !group[0].blocked && handOffs !== 1)
      findings.push(`wrong: ${group[0].session ?? group[0].name} was handed off ${handOffs} times`);

    const positions = group.flatMap((job) => job.runs.map(({ answer }) => answer?.position)).sort((a, b) => a - b);
    if (!positions.includes(undefined) && positions.some((position, index) => position !== index + 1)) {
      findings.push(
        `wrong: the runs of ${group[0].session ?? group[0].name} saw themselves at positions ${positions.join(', ')}`,
      );
    }
  }
  return findings;
}

/** Every call that the model or the flow made for a job, with the name of its thing and what became of it. */
export function callsOf({ runs }) {
  const calls = new Map();
  for (const [attempt, { events }] of runs.entries()) {
    for (const event of events) {
      for (const { id, name: tool, input, flow } of event.calls ?? []) {
        // A step is named after its thing.
        calls.set(id, { id, key: flow?.key, tool, name: nameIn(input) ?? tool, run: event.run, at: event.at, attempt });
      }
      const { approval } = event;
      if (approval?.reason) calls.get(approval.call ?? approval.id).doubted = true;
      if (event.type === 'tool_finished') {
        const call = calls.get(event.call);
        // An early result enters the log in the same workflow task as its reply, and so has the same time.
        Object.assign(call, { outcome: event.outcome, output: event.output, isEarly: event.at === call.at });
      }
    }
  }
  return [...calls.values()];
}

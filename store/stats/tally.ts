// Adds groups of runs up to `Figures`.
import type { FailureCode } from '../../core/failure.ts';
import type { RunState } from '../../core/run.ts';
import type { Figures, Timing } from '../../core/stats.ts';

/** What some runs of one agent and one tenant add to the figures. Each query gives some of the fields. */
export type Row = {
  agent: string;
  tenant: string | null;
  status?: RunState;
  failure?: FailureCode | null;
  runs?: number;
  cost?: number | null;
  unpriced?: number;
  tokens?: number;
  tool?: string | null;
  errors?: number;
  positive?: number;
  negative?: number;
  /** Times with commas between them, which are much quicker to read than a row for each time. */
  took?: string | null;
  waited?: string | null;
};

export type Group = ReturnType<typeof groupOf>;

const NONE: number[] = [];
const numbersIn = (list?: string | null) => (list ? (JSON.parse(`[${list}]`) as number[]) : NONE);

/** Gives every row the same fields, which makes adding them up several times as fast. */
export function groupOf(row: Row) {
  return {
    agent: row.agent,
    tenant: row.tenant ?? '',
    status: row.status,
    failure: row.failure,
    runs: row.runs ?? 0,
    cost: row.cost ?? 0,
    unpriced: row.unpriced ?? 0,
    tokens: row.tokens ?? 0,
    tool: row.tool,
    errors: row.errors ?? 0,
    positive: row.positive ?? 0,
    negative: row.negative ?? 0,
    took: numbersIn(row.took),
    waited: numbersIn(row.waited),
  };
}

export function figuresIn(groups: Group[]): Figures {
  let [runs, cost, unpriced, tokens, positive, negative] = [0, 0, 0, 0, 0, 0];
  const [states, failures, toolErrors] = [new Counts(), new Counts(), new Counts()];
  const [took, waited]: [number[], number[]] = [[], []];
  for (const group of groups) {
    runs += group.runs;
    cost += group.cost;
    unpriced += group.unpriced;
    tokens += group.tokens;
    positive += group.positive;
    negative += group.negative;
    states.add(group.status, group.runs);
    failures.add(group.failure, group.runs);
    toolErrors.add(group.tool, group.errors);
    for (const time of group.took) took.push(time);
    for (const time of group.waited) waited.push(time);
  }
  return {
    runs,
    states: Object.fromEntries(states),
    failures: Object.fromEntries(failures),
    // Rounded, so that the same runs give the same sum in whatever order they are added.
    cost: Number(cost.toFixed(9)),
    unpriced,
    tokens,
    timeToAnswer: timingOf(took),
    toolErrors: Object.fromEntries(toolErrors),
    approvalWait: timingOf(waited),
    feedback: { positive, negative },
  };
}

class Counts extends Map<string, number> {
  add(name: string | null | undefined, count: number): void {
    if (name) this.set(name, (this.get(name) ?? 0) + count);
  }
}

function timingOf(times: number[]): Timing {
  const sorted = new Float64Array(times).sort();
  const percentile = (percent: number) => sorted[Math.ceil((sorted.length * percent) / 100) - 1] ?? null;
  return { count: sorted.length, median: percentile(50), p95: percentile(95) };
}

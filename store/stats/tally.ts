// Adds groups of runs up to `Figures`.
import type { FailureCode } from '../../core/events.ts';
import type { RunState } from '../../core/run.ts';
import type { Figures, Timing } from '../../core/stats.ts';

/** What one agent's runs for one tenant add to the figures. Each query gives some of the fields. */
export type Group = {
  agent: string;
  tenant: string | null;
  status?: RunState;
  failure?: FailureCode | null;
  runs?: number;
  cost?: number | null;
  unpriced?: number;
  tokens?: number;
  took?: number[];
  tool?: string | null;
  errors?: number;
  waited?: number[];
  positive?: number;
  negative?: number;
};

export function figuresIn(groups: Group[]): Figures {
  const sum = (field: 'runs' | 'cost' | 'unpriced' | 'tokens' | 'positive' | 'negative') =>
    groups.reduce((total, group) => total + (group[field] ?? 0), 0);
  function countsBy(name: 'status' | 'failure' | 'tool', field: 'runs' | 'errors') {
    const counts = new Map<string, number>();
    for (const { [name]: key, [field]: count = 0 } of groups) if (key) counts.set(key, (counts.get(key) ?? 0) + count);
    return Object.fromEntries(counts);
  }
  function timingOf(field: 'took' | 'waited'): Timing {
    const times: number[] = [];
    for (const group of groups) for (const time of group[field] ?? []) times.push(time);
    const sorted = new Float64Array(times).sort();
    const percentile = (percent: number) => sorted[Math.ceil((sorted.length * percent) / 100) - 1] ?? null;
    return { count: sorted.length, median: percentile(50), p95: percentile(95) };
  }
  return {
    runs: sum('runs'),
    states: countsBy('status', 'runs'),
    failures: countsBy('failure', 'runs'),
    // Rounded, so that the same runs give the same sum in whatever order they are added.
    cost: Number(sum('cost').toFixed(9)),
    unpriced: sum('unpriced'),
    tokens: sum('tokens'),
    timeToAnswer: timingOf('took'),
    toolErrors: countsBy('tool', 'errors'),
    approvalWait: timingOf('waited'),
    feedback: { positive: sum('positive'), negative: sum('negative') },
  };
}

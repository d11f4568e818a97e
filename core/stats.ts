// What `client.stats()` takes and returns.
import type { Moment } from '../util/time.ts';
import type { FailureCode } from './failure.ts';
import type { RunState } from './run.ts';

/** In a filter of runs, stands for any failure code or any tool. */
export const ANY = '*';

/** The name that a call's error is counted under if the call was refused before it reached a tool. */
export const INVALID_CALL = '(invalid call)';

/** Which runs `client.stats()` covers. */
export type StatsFilter = {
  /** The runs that were started at this moment or later. Default: 7 days before `until`. */
  since?: Moment;
  /** The runs that were started before this moment. Default: now. */
  until?: Moment;
  /** Only the runs of the agent with this id. */
  agent?: string;
  /** Only this tenant's runs, or with `''` those with no tenant. Default: all. */
  tenant?: string;
  /** The IANA time zone whose hours and days the periods follow. Default: UTC. */
  timeZone?: string;
};

/** How long something took, in milliseconds. Both percentiles are null if `count` is 0. */
export type Timing = {
  /** How many times were measured. */
  count: number;
  /** Half of them took this long or less. */
  median: number | null;
  /** 95% of them took this long or less. */
  p95: number | null;
};

/** The figures of some runs. What a subagent did counts once, for the run at the top. */
export type Figures = {
  /** How many runs were started. */
  runs: number;
  /** How many of them are in each state. */
  states: Partial<Record<RunState, number>>;
  /** How many failed or were terminated, by failure code. */
  failures: Partial<Record<FailureCode, number>>;
  /** US dollars, without the `unpriced` runs. */
  cost: number;
  /** How many runs have an unknown cost, because a model has no price. */
  unpriced: number;
  /** Input and output tokens. */
  tokens: number;
  /** From the start of a completed run to its answer, waits included. */
  timeToAnswer: Timing;
  /** How many calls ended with the outcome `error` or `unknown`, by tool. */
  toolErrors: Record<string, number>;
  /** From a request for approval to its decision or its expiry. */
  approvalWait: Timing;
  /** How many runs have positive feedback, and how many have negative feedback. */
  feedback: { positive: number; negative: number };
};

/** A stretch of time in milliseconds since 1970, which includes `since` and does not include `until`. */
export type Period = { since: number; until: number };

/** What `client.stats()` returns. A run belongs to the period in which it was started. */
export type Stats = Period & {
  /** The usual length of a period in milliseconds. The first and the last may be shorter. */
  interval: number;
  /** The figures of all the runs. */
  total: Figures;
  /** The figures over time, oldest first and without gaps. */
  periods: (Period & Figures)[];
  /** The figures of each agent that runs were started with, the busiest first. */
  agents: ({ agent: string } & Figures)[];
  /** The figures of the 100 busiest tenants. `''` stands for no tenant. */
  tenants: ({ tenant: string } & Figures)[];
  /** How many more tenants have runs than `tenants` lists. */
  moreTenants: number;
};

/** The sum of a figure that is counted by name, such as `failures`. */
export const sumOf = (counts: Partial<Record<string, number>>) =>
  Object.values(counts).reduce<number>((sum, count = 0) => sum + count, 0);

/** The names and counts of such a figure, the largest first. */
export const ranked = (counts: Partial<Record<string, number>>) =>
  Object.entries(counts)
    .map(([name, count = 0]) => ({ name, count }))
    .sort((a, b) => b.count - a.count || a.name.localeCompare(b.name));

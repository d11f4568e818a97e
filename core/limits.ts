import type { Duration } from '../util/duration.ts';

/** The limits of a run, with the defaults filled in and durations in milliseconds. */
export type Limits = {
  /** The most model calls. Default 40. */
  steps: number;
  /** The most tool and subagent calls. Default: no limit. */
  toolCalls?: number;
  /** The most working time. Waits for a person and outages do not count. Default 15 minutes. */
  time: number;
  /** The longest wait for one approval, response or memory key. Default: no limit. */
  wait?: number;
  /** The most input and output tokens, subagents included. Default: no limit. */
  tokens?: number;
  /** The most US dollars, subagents included. Default: no limit. */
  cost?: number;
  /** The most levels of subagents below this run. Default 3. */
  depth: number;
  /** The most subagents that run at once. Default 8. */
  fanOut: number;
};

/** Limits to set on an agent or a run. A run's own limits replace the agent's. */
export type LimitOptions = Partial<Omit<Limits, 'time' | 'wait'>> & {
  /** The most working time, such as `'1h'`. Waits for a person and outages do not count. Default 15 minutes. */
  time?: Duration;
  /** The longest wait for one approval, response or memory key, such as `'3d'`. Default: no limit. */
  wait?: Duration;
};

export const DEFAULT_LIMITS: Limits = { steps: 40, time: 15 * 60_000, depth: 3, fanOut: 8 };

/** Stands for no limit on time. It is the longest duration that Perdure takes. */
export const UNLIMITED_TIME = 3650 * 86_400_000;

/** A flow has no limit of its own, except one that ends endless recursion. It takes no steps, and ignores `fanOut`. */
export const FLOW_LIMITS: Limits = { ...DEFAULT_LIMITS, time: UNLIMITED_TIME, depth: 100 };

export type Budget = Pick<Limits, 'tokens' | 'cost'>;

// What the code that carries out one try is given.
import type { AgentDefinition } from '../../agents/agent.ts';
import type { StandIns } from '../../agents/stand-ins.ts';
import type { DirectBackend } from '../../client/direct/index.ts';
import type { Try } from '../../store/evals.ts';
import type { Judges } from './judges.ts';
import type { Scorer } from './scorers.ts';

/** What all the tries of an eval share. */
export type Setup = {
  id: string;
  backend: DirectBackend;
  /** The agent with its own model, whichever model it is tried on. */
  agent: AgentDefinition;
  scorers: Record<string, Scorer>;
  standIns: StandIns;
  judges: Judges;
  /** The eval's cost limit, which also limits each single run. */
  maxCost?: number;
};

export type Job = Setup & Try & { position: number; signal: AbortSignal };

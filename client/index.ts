import type { Config } from '../agents/config.ts';
import type { DirectClient } from './direct/client.ts';

export { PerdureError } from '../agents/errors.ts';
export type { Pending, RunEvent } from '../workflows/events.ts';
export type { RunResult } from '../workflows/contract.ts';
export type * from './backend.ts';
export type { Client } from './client.ts';
export type { Run } from './run.ts';

/** A client for the runs of a project. It starts the embedded server if need be, but no worker. */
export async function connect(config: Config = {}): Promise<DirectClient> {
  return (await import('./connect.ts')).connectDirectly(config);
}

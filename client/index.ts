import type { Config } from '../agents/config.ts';
import type { DirectClient } from './direct/client.ts';
import type { RemoteClient, RemoteOptions } from './http/remote.ts';
import { shortenUncaught } from './uncaught.ts';

export { PerdureError } from '../agents/errors.ts';
export type { Pending, RunEvent } from '../workflows/events.ts';
export type { RunResult } from '../workflows/contract.ts';
export type * from './backend.ts';
export type { Client } from './client.ts';
export type { Run } from './run.ts';
export type { Caller } from './http/wire.ts';
export type { RemoteClient, RemoteOptions };

/** A client for the runs behind an HTTP API. */
export function connect(options: RemoteOptions): Promise<RemoteClient>;
/** A client for the runs of a project. It starts the embedded server if need be, but no worker. */
export function connect(config?: Config): Promise<DirectClient>;
export async function connect(target: Config | RemoteOptions = {}): Promise<DirectClient | RemoteClient> {
  shortenUncaught();
  // A url that is undefined must be an error, not the start of a local server.
  if ('url' in target || 'apiKey' in target) return (await import('./http/remote.ts')).connect(target as RemoteOptions);
  return (await import('./connect.ts')).connectDirectly(target);
}

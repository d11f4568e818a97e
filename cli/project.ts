// Finds the project's agents, and runs them on a worker in the command's own process.
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { Option } from 'commander';
import { type AgentDefinition, familyOf, modelsOf } from '../agents/agent.ts';
import type { Config } from '../agents/config.ts';
import { PerdureError } from '../agents/errors.ts';
import type { DirectClient } from '../client/direct/client.ts';
import { catalogOf, requireAgent } from '../engine/catalog.ts';
import { missingKey } from '../integrations/models/connection.ts';
import { shortDigest } from '../util/hash.ts';
import type { RunningWorker } from '../workers/worker.ts';
import { TASK_QUEUE } from '../workflows/contract.ts';
import { config as loadProject, getRun } from './command.ts';
import { CONFIG_FILE } from './config.ts';

export const LOCAL = new Option('--local', 'Mock the built-in integrations');

/** The agent to run, and the config for its worker. `name` is the id or path that the command line gave. */
export type Target = { name: string; config: Config; agent: AgentDefinition };

/** The flags that a later command needs in order to reach the same run. */
export function sameFlags({ config, local }: { config?: string; local?: boolean }): string[] {
  return [...(config ? ['--config', config] : []), ...(local ? ['--local'] : [])];
}

/** Throws if there is no config file. Only a config that came from a file has a `root`. */
export function requireProject(config: Config): Config {
  if (config.root) return config;
  throw new PerdureError('invalid_config', `There is no ${CONFIG_FILE} here. Run perdure init, or give --config FILE.`);
}

export const isPromptFile = (name: string) => /\.promptl$/i.test(name);

/** Finds an agent by its id, or makes one from a prompt file. */
export async function findTarget(name: string, local = false): Promise<Target> {
  const config = await loadProject();
  const found = isPromptFile(name)
    ? await (await import('../integrations/prompts/index.ts')).withPromptFile(config, name)
    : { config: requireProject(config), agent: name };
  const agent = await requireAgent(catalogOf(found.config), found.agent);
  if (!local && !isPromptFile(name)) return { name, config, agent };

  // The project's workers lack this agent, or would run it without mocks.
  const taskQueue = ownQueue(config, local ? 'local' : 'file', isPromptFile(name) ? resolve(name) : '');
  return { name, config: { ...found.config, taskQueue }, agent };
}

/** Finds the agent of an existing run. */
export async function targetOfRun(id: string, local?: boolean): Promise<Target> {
  return findTarget((await (await getRun(id)).status()).agent, local);
}

/** A task queue for this machine and project. Its name never changes, so repeating a command resumes a crashed run. */
export function ownQueue({ taskQueue = TASK_QUEUE, root = '.' }: Config, purpose: string, subject = ''): string {
  return `${taskQueue}-${purpose}-${shortDigest([hostname(), resolve(root), subject].join())}`;
}

/** What to tell the user if the agent, or one of its subagents, has no model that it could call. */
export function keyWarning(agent: AgentDefinition): string | undefined {
  for (const member of familyOf([agent]).values()) {
    // An agent with turns and no model may name a model in every turn, and so never call the default model.
    const missing = member.turns && !member.model ? [] : modelsOf(member).map(missingKey);
    if (missing.length === 0 || !missing.every(Boolean)) continue;
    return `The agent "${member.id}" needs ${[...new Set(missing)].join(' or ')}. Set it in .env or in the environment.`;
  }
  return undefined;
}

/** A warning for each agent that lacks an API key. The commands that serve all agents print these, and go on. */
export async function missingKeys(config: Config): Promise<string[]> {
  return [...new Set((await catalogOf(config).list()).flatMap((agent) => keyWarning(agent) ?? []))];
}

/** Starts a worker in this process. Uncaught errors are only logged, since exiting would interrupt every run. */
export async function startOwnWorker(config: Config, buildId?: string): Promise<RunningWorker> {
  return (await import('../workers/worker.ts')).startWorker(config, { buildId }, { survive: 'all' });
}

/** Does `work` while a worker for the target runs in this process. It throws if the worker fails first. */
export async function withWorker<T>({ config, agent }: Target, work: (client: DirectClient) => Promise<T>): Promise<T> {
  const warning = keyWarning(agent);
  if (warning) throw new PerdureError('invalid_config', warning);
  const worker = await startOwnWorker(config);
  try {
    const working = work(worker.client);
    return await Promise.race([working, worker.stopped.then(() => working)]);
  } finally {
    await worker.stop();
  }
}

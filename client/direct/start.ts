import { contextAsJson, readContext } from '../../agents/context.ts';
import { withCode } from '../../agents/errors.ts';
import type { RunArgs } from '../../core/run.ts';
import { requireAgent } from '../../engine/catalog.ts';
import type { Engine } from '../../engine/engine.ts';
import { readArgs, readInput } from '../../engine/runs/checks.ts';
import { attachAll } from '../../integrations/documents/attachments.ts';
import { INLINE } from '../../store/blobs.ts';
import { toJson } from '../../util/json.ts';
import type { StartOptions } from '../backend.ts';
import { noChatWith } from '../refusals.ts';
import { launch } from './launch.ts';

export async function start(
  engine: Engine,
  agent: string,
  options: StartOptions & Pick<RunArgs, 'eval'>,
): Promise<string> {
  const { id, input: given = {}, files: blobs = [], ...rest } = options;
  const isBlank = blobs.length > 0 && typeof given === 'string' && given.trim() === '';
  const input = await withCode('invalid_input', 'The input is not JSON', () => toJson(isBlank ? {} : given));
  const args = readArgs({ ...rest, agent, context: contextAsJson(rest.context) });
  // A client with no agents in its config leaves these checks to the worker.
  const knowsAgents = (await engine.catalog.find(agent)) ?? (await engine.catalog.list()).length > 0;
  const known = knowsAgents ? await requireAgent(engine.catalog, agent) : undefined;
  if (known?.flow && args.chat) throw noChatWith(agent);
  await readInput(known, input);
  await readContext(known, args.context);

  const stash = engine.store.blobs.stash();
  const files = await attachAll(blobs, stash);
  const kept = stash.keep(input, INLINE.public, 'The input');
  return launch(engine, id, { ...args, input: kept, ...(files.length > 0 && { files }) }, stash);
}

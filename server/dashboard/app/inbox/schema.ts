import type { Client } from '../../../../client/client.ts';
import { Run } from '../../../../client/run.ts';
import type { Definition } from '../../../../core/definition.ts';
import type { Pending } from '../../../../core/pending.ts';
import type { JsonObject } from '../../../../util/json.ts';

/** The schema for a request's input, read from the run's log. An approver of another user's run cannot read that. */
export async function schemaOf(
  client: Client,
  { run: id, tool, path, flow, schema }: Pending,
): Promise<JsonObject | undefined> {
  if (flow) return schema as JsonObject | undefined;
  const run = new Run(client.backend, id);
  for await (const event of run.events({ deltas: false, follow: false })) {
    if (event.type !== 'run_started' && event.type !== 'handed_off') continue;
    if (event.run !== id || (event.type === 'handed_off' ? event.to : event.agent) !== path.at(-1)) continue;
    const { tools } = (await run.load(event.definition)) as Definition;
    const found = tools.find(({ name }) => name === tool);
    // A run that needs approval as a whole asks under its agent's id.
    return found?.input ?? (await client.agents()).find((agent) => agent.id === tool)?.input;
  }
}

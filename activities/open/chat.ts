// What a run from a chat front end needs as it opens: the front end's tools, and care for the runs that it replaces.
import type { AgentDefinition } from '../../agents/agent.ts';
import { PerdureError } from '../../agents/errors.ts';
import type { Call } from '../../core/call-types.ts';
import { callsIn } from '../../core/events.ts';
import { preview } from '../../core/ref.ts';
import type { ChatOptions } from '../../core/run.ts';
import { ownEffects } from '../../engine/runs/subagents.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { ownEvents } from '../../store/log/events.ts';

/** How many of the replaced calls the model is told about. */
const MAX_NAMED = 20;

/** An approver sees only the run's input, so nothing else from the front end may reach a gated agent's model. */
export function checkGate(agent: AgentDefinition, { tools, context }: ChatOptions = {}): void {
  if (!agent.approval || !(tools?.length || context)) return;
  const why = `The agent "${agent.id}" has approval, so it takes no tools or context from a front end.`;
  throw new PerdureError('invalid_input', why);
}

/**
 * The model no longer sees the calls of the runs that `run` replaces, but their effects remain. This raises a doubt
 * about each such tool, so that another call waits for a person. Returns a note for the model, if there were effects.
 */
export async function doubtReplaced(store: Store, run: RunRow): Promise<string | undefined> {
  const from = await store.runs.replacedFrom(run);
  const calls: Call[] = [];
  for (let position = from; position < run.position!; position++) {
    const replaced = await store.sessions.runAt(run.session!, position);
    for (const member of replaced ? await store.runs.tree(replaced.id) : []) {
      calls.push(...(await effectsOf(store, member)));
    }
  }
  if (calls.length === 0) return undefined;
  await store.sql.write(async (tx) => {
    for (const call of calls) {
      const reason = `A reply that has since been replaced called this tool. Its input was ${preview(call.input)}`;
      await store.doubts.raise(tx, run.scope, call, reason);
    }
  });
  const named = calls.slice(-MAX_NAMED).map(({ name, input }) => `- ${name} ${preview(input)}`);
  return `The user has discarded earlier replies. These calls were made in them, and were not undone:\n${named.join('\n')}`;
}

/** The run's calls that had an effect, or may have had one. */
async function effectsOf(store: Store, run: RunRow): Promise<Call[]> {
  const events = await ownEvents(store.sql, run);
  const acted = new Set(
    events.flatMap((event) => {
      if (event.type !== 'tool_finished') return [];
      return event.outcome === 'unknown' || (event.outcome === 'ok' && event.acts !== false) ? event.call : [];
    }),
  );
  // A doubt about a tool does not hold up a flow's calls, so the doubt is raised about calling that flow again.
  const flows = new Set<string>();
  for (const event of events) {
    if (event.type !== 'tool_started' || !event.child) continue;
    const child = await store.runs.get(event.child);
    if (child && store.runs.stateOf(child).flow && (await ownEffects(store, child)).length > 0) flows.add(event.call);
  }
  const calls = events.flatMap(callsIn).filter(({ flow, readOnly }) => !(flow && (flow.step ?? readOnly)));
  // A subagent's effects are in its own log, and a front end decides for itself whether to run its tool again.
  return calls.filter(({ id, via }) => flows.has(id) || (acted.has(id) && via !== 'agent' && via !== 'caller'));
}

import type { AgentDefinition } from '../../agents/agent.ts';
import { contextFor } from '../../agents/context.ts';
import type { RunInfo } from '../../agents/tool.ts';
import { sessionOf } from '../../core/session-key.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { present } from '../../util/json.ts';

/** What the agent's hooks and tools are told about the run. */
export async function infoOf(store: Store, run: RunRow, agent: AgentDefinition): Promise<RunInfo> {
  const { id, user, tenant } = run;
  const context = await contextFor(agent, store.runs.contextOf(run));
  return { run: id, ...present({ user, session: sessionOf(run), tenant }), context };
}

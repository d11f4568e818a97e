import type { AgentSummary } from '../../../../client/summaries.ts';
import { useAccess } from '../access.ts';
import { plural } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { link } from '../route.ts';
import { Icon } from '../ui/icon.tsx';
import { Await, Empty, Page } from '../ui/page.tsx';

export function useAgents() {
  const { client } = useAccess();
  return useQuery(() => client.agents(), []);
}

export function AgentsPage() {
  return (
    <Page title="Agents">
      <Await query={useAgents()}>
        {(agents) =>
          agents.length > 0 ? (
            <div class="tiles">{agents.map(tile)}</div>
          ) : (
            <Empty icon="agents" title="No agents yet">
              Add one to <code>agents</code> in <code>temporal.config.ts</code>, and it will show here.
            </Empty>
          )
        }
      </Await>
    </Page>
  );
}

function tile({ id, name, description, flow, models, tools, agents }: AgentSummary) {
  return (
    <a class="tile card" href={link('agents', id)}>
      <header>
        <Icon name={flow ? 'runs' : 'agents'} />
        <h2 class="clip">{name ?? id}</h2>
      </header>
      <p>{description ?? 'No description.'}</p>
      <div class="chips">
        <span class="chip">{flow ? 'flow' : (models[0] ?? 'model for each run')}</span>
        {tools.length > 0 && <span class="chip">{plural(tools.length, 'tool')}</span>}
        {agents.length > 0 && <span class="chip">{plural(agents.length, 'subagent')}</span>}
      </div>
    </a>
  );
}

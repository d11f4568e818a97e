import type { AgentSummary, StartOptions } from '../../../backend.ts';
import { useAccess } from '../access.ts';
import { useQuery } from '../hooks.ts';
import { go, link } from '../route.ts';
import { StartForm } from '../run/start.tsx';
import { Icon } from '../ui/icon.tsx';
import { Badge } from '../ui/labels.tsx';
import { Await, Empty, Page } from '../ui/page.tsx';
import { useAgents } from './agents.tsx';
import { RunTable } from './runs.tsx';

export function AgentPage({ id }: { id: string }) {
  const agents = useAgents();
  const agent = agents.data?.find((known) => known.id === id);
  const chat = () =>
    go('sessions', `chat-${crypto.getRandomValues(new BigUint64Array(1))[0]!.toString(36)}`, { agent: id });
  const actions = agent && (
    <button onClick={chat}>
      <Icon name="sessions" />
      New chat
    </button>
  );
  return (
    <Page title={agent?.name ?? id} within="Agents" actions={actions}>
      <Await query={agents}>
        {() =>
          agent ? (
            <div class="split">
              <Workbench agent={agent} />
              <Equipment {...agent} />
            </div>
          ) : (
            <Empty icon="alert" title="There is no such agent">
              The config that this server loaded has no agent <code>{id}</code>.
            </Empty>
          )
        }
      </Await>
    </Page>
  );
}

function Workbench({ agent }: { agent: AgentSummary }) {
  const { client } = useAccess();
  const recent = useQuery(() => client.list({ agent: agent.id, limit: 8 }), [], 5000).data ?? [];
  const start = async (options: StartOptions) => go('runs', (await client.start(agent.id, options)).id);
  return (
    <div class="stack loose">
      {agent.description && <p class="lead">{agent.description}</p>}
      <section class="stack tight">
        <h2 class="caption">New run</h2>
        <StartForm agent={agent} start={start} />
      </section>
      {recent.length > 0 && (
        <section class="stack tight">
          <h2 class="caption">
            Recent runs <a href={link('runs', undefined, { agent: agent.id })}>See all</a>
          </h2>
          <RunTable runs={recent} />
        </section>
      )}
    </div>
  );
}

function Equipment({ models, tools, agents }: AgentSummary) {
  return (
    <aside class="details" aria-label="Details">
      <section class="stack tight">
        <h2 class="caption">{models.length > 1 ? 'Models, in fallback order' : 'Model'}</h2>
        {models.map((model) => (
          <code>{model}</code>
        ))}
      </section>
      <section class="stack">
        <h2 class="caption">Tools</h2>
        {tools.length === 0 && <small>This agent has no tools.</small>}
        {tools.map(({ name, description, approval }) => (
          <div class="equipment">
            <code>{name}</code>
            {approval && <Badge tone="warn">approval</Badge>}
            {description && <small>{description}</small>}
          </div>
        ))}
      </section>
      {agents.length > 0 && (
        <section class="stack tight">
          <h2 class="caption">Subagents</h2>
          {agents.map((id) => (
            <a href={link('agents', id)}>{id}</a>
          ))}
        </section>
      )}
    </aside>
  );
}

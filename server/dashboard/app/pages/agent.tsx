import { useState } from 'preact/hooks';
import type { StartOptions } from '../../../../client/backend.ts';
import type { AgentSummary } from '../../../../client/summaries.ts';
import { randomId } from '../../../../util/random.ts';
import { useAccess } from '../access.ts';
import { useDraft, useQuery } from '../hooks.ts';
import { go, link } from '../route.ts';
import { StartForm } from '../run/start.tsx';
import { useKept } from '../stable-layout.ts';
import { Icon } from '../ui/icon.tsx';
import { Badge } from '../ui/labels.tsx';
import { Await, Empty, Page } from '../ui/page.tsx';
import { TenantBox, UserBox } from '../ui/users.tsx';
import { useAgents } from './agents.tsx';
import { RunTable } from './runs.tsx';

export function AgentPage({ id }: { id: string }) {
  const agents = useAgents();
  const agent = agents.data?.find((known) => known.id === id);
  const { user, tenant } = useOwner();
  const chat = () => go('sessions', `chat-${randomId()}`, { agent: id, user, tenant });
  const actions = agent && !agent.flow && (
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
              <AgentRuns agent={agent} />
              {agent.flow ? <FlowDetails {...agent} /> : <AgentDetails {...agent} />}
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

/** The user and the tenant that an admin starts runs for. They stay from one run to the next. */
function useOwner() {
  const [typedUser, setUser] = useDraft('run as', '');
  const [typedTenant, setTenant] = useDraft('run in', '');
  const [user, tenant] = [typedUser, typedTenant].map((typed) => typed.trim() || undefined);
  return { typedUser, setUser, typedTenant, setTenant, user, tenant };
}

function AgentRuns({ agent }: { agent: AgentSummary }) {
  const { client, me } = useAccess();
  const { typedUser, setUser, typedTenant, setTenant, user, tenant } = useOwner();
  const start = async (options: StartOptions) => go('runs', (await client.start(agent.id, options)).id);
  return (
    <div class="stack loose">
      {agent.description && <p class="lead">{agent.description}</p>}
      <section class="stack tight">
        <div class="spread new-run">
          <h2 class="caption">New run</h2>
          <div class="owner">
            {me.admin && <UserBox user={typedUser} tenant={tenant} onUser={setUser} />}
            {me.user === undefined && <TenantBox tenant={typedTenant} onTenant={setTenant} />}
          </div>
        </div>
        <StartForm agent={agent} user={user} tenant={tenant} start={start} />
      </section>
      <RecentRuns agent={agent.id} />
    </div>
  );
}

function RecentRuns({ agent }: { agent: string }) {
  const { client } = useAccess();
  const [isPointedAt, setPointedAt] = useState(false);
  const latest = useQuery(() => client.list({ agent, limit: 8 }), [], 5000).data ?? [];
  const runs = useKept(latest, ({ id }) => id, isPointedAt).map(({ item }) => item);
  if (runs.length === 0) return null;
  return (
    <section class="stack tight" onPointerEnter={() => setPointedAt(true)} onPointerLeave={() => setPointedAt(false)}>
      <h2 class="caption">
        Recent runs <a href={link('runs', undefined, { agent })}>See all</a>
      </h2>
      <RunTable runs={runs} />
    </section>
  );
}

function FlowDetails({ agents }: AgentSummary) {
  return (
    <aside class="details" aria-label="Details">
      <section class="stack tight">
        <h2 class="caption">Flow</h2>
        <small>Its code decides which steps, tools and agents it calls.</small>
      </section>
      <AgentLinks caption="Subagents" ids={agents} />
    </aside>
  );
}

function AgentDetails({ models, tools, agents, handoffs = [] }: AgentSummary) {
  return (
    <aside class="details" aria-label="Details">
      <section class="stack tight">
        <h2 class="caption">{models.length > 1 ? 'Models, in fallback order' : 'Model'}</h2>
        {models.length === 0 && <small>A function chooses it for each run.</small>}
        {models.map((model) => (
          <code>{model}</code>
        ))}
      </section>
      <section class="stack">
        <h2 class="caption">Tools</h2>
        {tools.length === 0 && <small>This agent has no tools.</small>}
        {tools.map(({ name, description, approval, readOnly }) => (
          <div class="equipment">
            <code>{name}</code>
            {approval && <Badge tone="warn">approval</Badge>}
            {readOnly && <Badge tone="quiet">read-only</Badge>}
            {description && <small>{description}</small>}
          </div>
        ))}
      </section>
      <AgentLinks caption="Subagents" ids={agents} />
      <AgentLinks caption="Hands off to" ids={handoffs} />
    </aside>
  );
}

function AgentLinks({ caption, ids }: { caption: string; ids: string[] }) {
  if (ids.length === 0) return null;
  return (
    <section class="stack tight">
      <h2 class="caption">{caption}</h2>
      {ids.map((id) => (
        <a href={link('agents', id)}>{id}</a>
      ))}
    </section>
  );
}

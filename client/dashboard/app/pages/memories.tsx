import { useState } from 'preact/hooks';
import type { UserMemory } from '../../../backend.ts';
import { useAccess } from '../access.ts';
import { useQuery } from '../hooks.ts';
import { link, type Query } from '../route.ts';
import { Composer } from '../ui/composer.tsx';
import { Confirm, Dialog } from '../ui/dialog.tsx';
import { FieldBox } from '../ui/editor.tsx';
import { Filter } from '../ui/filter.tsx';
import { Revealed } from '../ui/hidden.tsx';
import { Time } from '../ui/labels.tsx';
import { Await, Empty, Page } from '../ui/page.tsx';

export function MemoriesPage({ query }: { query: Query }) {
  const { me } = useAccess();
  const user = query.user ?? me.user;
  return (
    <Page title="Memories">
      <div class="narrow stack">
        {me.admin && (
          <div class="filters">
            <Filter section="memories" query={{ user }} name="user" />
          </div>
        )}
        {user ? <Memories user={user} /> : <RecentUsers />}
      </div>
    </Page>
  );
}

function RecentUsers() {
  const { client } = useAccess();
  const users = new Set(useQuery(() => client.list(), []).data?.flatMap(({ user }) => user ?? []));
  return (
    <Empty icon="memories" title="Choose a user">
      Agents with <code>userMemory</code> remember facts about each user from one session to the next.
      <span class="chips">
        {[...users].slice(0, 12).map((user) => (
          <a class="chip" href={link('memories', undefined, { user })}>
            {user}
          </a>
        ))}
      </span>
    </Empty>
  );
}

function Memories({ user }: { user: string }) {
  const { memories } = useAccess().client;
  const list = useQuery(() => memories.list(user), [user], 10_000);
  return (
    <Await query={list}>
      {(found) => (
        <>
          <Composer label={`Add a memory about ${user}`} verb="Add" send={(text) => memories.add(user, text)} />
          {found.length === 0 ? (
            <Empty icon="memories" title={`Nothing is remembered about ${user}`} />
          ) : (
            <>
              <ul class="memories card">
                {found.map((memory) => (
                  <Memory key={memory.id} {...memory} />
                ))}
              </ul>
              <div class="actions">
                <Confirm
                  label="Erase all"
                  title="Erase all memories?"
                  verb="Erase"
                  danger
                  act={() => memories.clear(user)}
                >
                  <p>Agents will remember nothing about {user}. This cannot be undone.</p>
                </Confirm>
              </div>
            </>
          )}
        </>
      )}
    </Await>
  );
}

function Memory({ id, user, text, updatedAt }: UserMemory) {
  const { memories } = useAccess().client;
  const [draft, setDraft] = useState<string>();
  return (
    <li>
      <p>
        <Revealed text={text} />
        <small>
          <Time at={updatedAt} />
        </small>
      </p>
      <button onClick={() => setDraft(text)}>Edit</button>
      <Confirm label="Erase" title="Erase this memory?" verb="Erase" danger act={() => memories.delete(user, id)}>
        <p class="verbatim">{text}</p>
      </Confirm>
      {draft !== undefined && (
        <Dialog
          title="Edit memory"
          verb="Save"
          act={() => memories.update(user, id, draft)}
          onClose={() => setDraft(undefined)}
        >
          <FieldBox
            field={{ name: 'text', label: 'Memory', kind: 'text', required: true }}
            text={draft}
            onText={setDraft}
          />
        </Dialog>
      )}
    </li>
  );
}

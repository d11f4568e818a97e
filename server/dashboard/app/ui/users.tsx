// The users and tenants that an admin can choose from.
import { useId } from 'preact/hooks';
import type { RemoteClient } from '../../../../client/remote/index.ts';
import { useAccess } from '../access.ts';
import { useQuery } from '../hooks.ts';

export function useUsers(prefix: string, tenant?: string) {
  const { client } = useAccess();
  return useQuery(() => client.users({ prefix: prefix.trim() || undefined, tenant }), [prefix, tenant]);
}

/** The tenants of the latest runs whose names include `typed`. */
export async function tenantsLike(client: RemoteClient, typed: string): Promise<string[]> {
  const tenants = new Set((await client.list()).flatMap(({ tenant }) => tenant ?? []));
  return [...tenants].filter((tenant) => tenant.includes(typed));
}

export function UserBox({ user, tenant, onUser }: { user: string; tenant?: string; onUser: (user: string) => void }) {
  const { me } = useAccess();
  const known = useUsers(user, tenant).data;
  return <NameBox label="Run as user" unset={me.user ?? 'Nobody'} name={user} known={known} onName={onUser} />;
}

export function TenantBox({ tenant, onTenant }: { tenant: string; onTenant: (tenant: string) => void }) {
  const { client } = useAccess();
  const known = useQuery(() => tenantsLike(client, ''), []).data;
  return <NameBox label="Tenant" unset="None" name={tenant} known={known} onName={onTenant} />;
}

type Props = { label: string; unset: string; name: string; known?: string[]; onName: (name: string) => void };

/** A field for a name. It suggests those that are `known`, and also accepts a new one. */
function NameBox({ label, unset, name, known, onName }: Props) {
  const id = useId();
  return (
    <label class="user-box">
      {label}
      <input
        list={id}
        autocomplete="off"
        placeholder={unset}
        value={name}
        onInput={({ currentTarget }) => onName(currentTarget.value)}
      />
      <datalist id={id}>
        {known?.map((one) => (
          <option value={one} />
        ))}
      </datalist>
    </label>
  );
}

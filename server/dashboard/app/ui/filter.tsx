import { useId, useLayoutEffect, useState } from 'preact/hooks';
import { useAccess } from '../access.ts';
import { useQuery } from '../hooks.ts';
import { go, link, type Query } from '../route.ts';
import { tenantsLike } from './users.tsx';

type Props = { section: string; query: Query; name: string };

const labelOf = (name: string) => name.replace(/^./, (first) => first.toUpperCase());

/** A filter is a part of the address's query, so that a filtered list can be linked to and survives a reload. */
function apply({ section, query, name }: Props, value: string): void {
  go(section, undefined, { ...query, before: undefined, [name]: value.trim() });
}

export function Filter({ choices, ...filter }: Props & { choices: readonly string[] }) {
  const { query, name } = filter;
  const value = query[name] ?? '';
  return (
    <select
      aria-label={labelOf(name)}
      value={value}
      onChange={({ currentTarget }) => apply(filter, currentTarget.value)}
    >
      <option value="">Any {name}</option>
      {[...new Set(value ? [...choices, value] : choices)].map((choice) => (
        <option>{choice}</option>
      ))}
    </select>
  );
}

type Choice = { value: string; label: string };

/** A filter with a few choices, all in view. `id` is that of the page, if it has one. */
export function Segments({
  section,
  id,
  query,
  name,
  value,
  choices,
}: Props & { id?: string; value: string; choices: Choice[] }) {
  return (
    <div class="segments" role="group" aria-label={labelOf(name)}>
      {choices.map((choice) => (
        <a
          href={link(section, id, { ...query, [name]: choice.value })}
          aria-current={choice.value === value || undefined}
        >
          {choice.label}
        </a>
      ))}
    </div>
  );
}

/** A text box that takes an exact value. `suggest` gives the values to offer for what has been typed. */
export function TextFilter({ suggest, ...filter }: Props & { suggest: (typed: string) => Promise<string[]> }) {
  const { query, name } = filter;
  const value = query[name] ?? '';
  const [typed, setTyped] = useState(value);
  const [wasUsed, setWasUsed] = useState(false);
  useLayoutEffect(() => setTyped(value), [value]);
  const offered = useQuery(async () => (wasUsed ? suggest(typed.trim()) : []), [wasUsed, typed]).data;
  const list = useId();
  return (
    <>
      <input
        type="search"
        aria-label={labelOf(name)}
        placeholder={`Exact ${name} id`}
        list={list}
        value={typed}
        onFocus={() => setWasUsed(true)}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        onChange={({ currentTarget }) => apply(filter, currentTarget.value)}
      />
      <datalist id={list}>
        {offered?.map((choice) => (
          <option value={choice} />
        ))}
      </datalist>
    </>
  );
}

export function UserFilter(place: Omit<Props, 'name'>) {
  const { client } = useAccess();
  return (
    <TextFilter {...place} name="user" suggest={(prefix) => client.users({ prefix, tenant: place.query.tenant })} />
  );
}

/** Only for the API key, since everyone else sees one tenant. It suggests the tenants of the latest runs. */
export function TenantFilter(place: Omit<Props, 'name'>) {
  const { client, me } = useAccess();
  const suggest = (typed: string) => tenantsLike(client, typed);
  return me.user === undefined ? <TextFilter {...place} name="tenant" suggest={suggest} /> : null;
}

import { go, type Query } from '../route.ts';

/** Without `choices` it is a text box. */
type Props = { section: string; query: Query; name: string; choices?: readonly string[] };

/** One part of the address's query, so that a filtered list can be linked to and survives a reload. */
export function Filter({ section, query, name, choices }: Props) {
  const value = query[name] ?? '';
  const label = name.replace(/^./, (first) => first.toUpperCase());
  const onChange = ({ currentTarget }: { currentTarget: { value: string } }) =>
    go(section, undefined, { ...query, before: undefined, [name]: currentTarget.value.trim() });
  if (!choices)
    return (
      <input
        key={value}
        type="search"
        aria-label={label}
        placeholder={label}
        defaultValue={value}
        onChange={onChange}
      />
    );
  return (
    <select aria-label={label} value={value} onChange={onChange}>
      <option value="">Any {name}</option>
      {[...new Set(value ? [...choices, value] : choices)].map((choice) => (
        <option>{choice}</option>
      ))}
    </select>
  );
}

import type { ComponentChildren } from 'preact';

/** A list of names and values. Those with no value are left out. */
export function FactList({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">{Object.entries(facts).map(([name, fact]) => fact && [<dt>{name}</dt>, <dd>{fact}</dd>])}</dl>
  );
}

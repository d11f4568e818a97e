// The filters that a link from a chart or an eval puts on the list of runs. They have no field, so each shows as a chip.
import type { RunFilter } from '../../../../client/backend.ts';
import { ANY } from '../../../../core/stats.ts';
import { dollars } from '../format.ts';
import { link, type Query } from '../route.ts';
import { Icon } from '../ui/icon.tsx';
import { briefly, describeMoment } from './time.ts';

const moment = (text: string) => (/^\d{12,14}$/.test(text) ? describeMoment(Number(text)) : text);

const LABELS = {
  since: (text: string) => `From ${moment(text)}`,
  until: (text: string) => `Before ${moment(text)}`,
  failure: (code: string) => (code === ANY ? 'Any failure' : `Failed with ${code}`),
  toolError: (tool: string) => (tool === ANY ? 'Any tool error' : `Error in ${tool}`),
  minTime: (ms: string) => `Took ${briefly(Number(ms))} or more`,
  minWait: (ms: string) => (ms === '0' ? 'Had an approval' : `An approval waited ${briefly(Number(ms))} or more`),
  minCost: (cost: string) => `Cost ${dollars(Number(cost))} or more`,
  eval: (id: string) => `Part of ${id}`,
  saved: () => 'Saved as a case',
} satisfies Partial<Record<keyof RunFilter, unknown>>;

/** The values stay text, which is how they are sent. The server checks them. */
export const drillFilter = (query: Query): RunFilter =>
  Object.fromEntries(Object.keys(LABELS).map((name) => [name, query[name]]));

export function DrillChips({ query }: { query: Query }) {
  const chips = Object.entries(LABELS).flatMap(([name, describe]) => {
    const label = query[name] && describe(query[name]);
    const href = link('runs', undefined, { ...query, before: undefined, [name]: undefined });
    return label ? (
      <a class="button small" href={href} aria-label={`Remove the filter: ${label}`}>
        <span class="clip">{label}</span>
        <Icon name="close" />
      </a>
    ) : (
      []
    );
  });
  return chips.length > 0 ? <div class="applied">{chips}</div> : null;
}

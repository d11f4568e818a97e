// The list of requests that runs wait on. The inbox, run and session pages all use it.
import type { ComponentChildren } from 'preact';
import { useRef } from 'preact/hooks';
import type { RunSummary } from '../../../../client/summaries.ts';
import { useAccess } from '../access.ts';
import { useQuery } from '../hooks.ts';
import { useKept } from '../stable-layout.ts';
import { keyOf } from './decide.ts';
import { Request } from './request.tsx';
import { type Resolution, resolutionOf } from './resolution.tsx';

/** `origin` says where a request comes from, on a page that is not about its run. */
type Props = { runs: RunSummary[]; origin?: (run: RunSummary) => ComponentChildren };

/** Keep it mounted when nothing waits, since it also shows what became of earlier requests. */
export function Requests({ runs, origin }: Props) {
  const { client } = useAccess();
  const waiting = runs.flatMap((run) => run.pending.map((pending) => ({ run, pending })));
  const kept = useKept(waiting, ({ pending }) => keyOf(pending));

  // A request that left the list may only have moved to another page, so ask the server what happened to it.
  const resolutions = useRef(new Map<string, Resolution | undefined>()).current;
  for (const { key, gone, item } of kept) {
    const { run, pending } = item;
    if (!gone)
      resolutions.set(
        key,
        resolutionOf({ ...pending, outcome: run.stopping && !pending.sent ? 'cancelled' : 'waiting' }),
      );
  }
  const unsettled = kept.filter(({ key, gone }) => gone && !resolutions.get(key)?.final);
  async function loadResolutions(): Promise<void> {
    if (unsettled.length === 0) return;
    const found = await client.requests({ ids: unsettled.map(({ item }) => item.pending.id) });
    for (const { key } of unsettled)
      resolutions.set(key, resolutionOf(found.find((request) => keyOf(request) === key)));
  }
  useQuery(loadResolutions, [unsettled.map(({ key }) => key).join()], 2000);

  return kept.map(({ key, item: { run, pending } }) => (
    <Request key={key} root={run.id} pending={pending} resolution={resolutions.get(key)}>
      {origin?.(run)}
    </Request>
  ));
}

import type { RunSummary } from '../../../backend.ts';
import { keyOf, Request } from './request.tsx';

/** What `runs` wait for. Keep it mounted when nothing waits, since it also shows what became of earlier requests. */
export function Requests({ runs }: { runs: RunSummary[] }) {
  return runs.flatMap((run) =>
    run.pending.map((pending) => <Request key={keyOf(pending)} root={run.id} pending={pending} />),
  );
}

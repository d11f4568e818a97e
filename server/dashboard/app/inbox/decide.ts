// Sends a decision on a request, and shows a notice with the result.
import type { Receipt } from '../../../../client/backend.ts';
import { questionOf } from '../../../../core/flow-text.ts';
import type { Pending } from '../../../../core/pending.ts';
import { useAccess } from '../access.ts';
import { gistOf } from '../format.ts';
import { revealedText } from '../ui/hidden.tsx';
import { notify, report } from '../ui/notices.tsx';
import { resolutionOf } from './resolution.tsx';

type Named = Pick<Pending, 'run' | 'kind' | 'id'>;

export const keyOf = ({ run, kind, id }: Named) => `${kind} ${id} ${run}`;

export function subjectOf(pending: Pending): string {
  const question = questionOf(pending);
  return revealedText(
    (question ? [gistOf(question)] : [pending.tool, gistOf(pending.input)]).filter(Boolean).join(' · '),
  );
}

export function useDecide(pending: Pending) {
  const { client, sender } = useAccess();
  const subject = subjectOf(pending);
  const lookUp = async () =>
    (await client.requests({ ids: [pending.id] })).find((one) => keyOf(one) === keyOf(pending));

  async function isTaken(): Promise<boolean> {
    const request = await lookUp();
    if (request?.outcome === 'expired' || request?.outcome === 'cancelled') {
      notify(`${resolutionOf(request)!.text}. No worker took yours in time.`, { subject, tone: 'warn' });
    }
    return request?.outcome !== 'waiting';
  }

  return async (send: (from: typeof sender) => Promise<Receipt>, success: string): Promise<void> => {
    const receipt = await send(sender);
    const isLate = receipt === 'repeated' || receipt === 'conflicting' || receipt === 'stale';
    const first = isLate ? await lookUp().catch(() => undefined) : undefined;
    const resolution = first && resolutionOf(first);
    // This person's earlier attempt did arrive, but the response to it was lost.
    const isOwn = receipt === 'repeated' && (first?.by ?? first?.sent?.by) === sender.by;
    if (isOwn && pending.kind === 'approval') {
      report(resolution?.final ? 'accepted' : 'sent', success, { subject, outdated: isTaken });
    } else if (!resolution) report(receipt, success, { subject, outdated: isTaken });
    else {
      const what = `${resolution.text}${resolution.detail ? ` (${resolution.detail})` : ''}`;
      notify(`${what}. That came first, so ${isOwn ? 'this one' : 'yours'} was not used.`, { subject, tone: 'warn' });
    }
  };
}

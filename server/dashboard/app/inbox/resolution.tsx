// Describes how a request was resolved: approved, rejected, expired and so on.
import type { RequestSummary } from '../../../../client/summaries.ts';
import { isObject, type Json } from '../../../../util/json.ts';
import { gistOf } from '../format.ts';
import { revealedText } from '../ui/hidden.tsx';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Time, type Tone } from '../ui/labels.tsx';

/** `final` is false while the decision has been sent but no worker has applied it. */
export type Resolution = { tone: Tone; icon: IconName; text: string; detail?: string; at?: number; final: boolean };

type Known = Pick<RequestSummary, 'outcome' | 'input' | 'by' | 'at' | 'edit' | 'reason' | 'sent'>;

const OUTCOMES = {
  approved: ['good', 'done', 'Approved'],
  answered: ['good', 'done', 'Answered'],
  rejected: ['bad', 'stop', 'Rejected'],
  expired: ['quiet', 'stop', 'Expired with no decision'],
  cancelled: ['quiet', 'stop', 'Cancelled with its run'],
  replaced: ['quiet', 'rewind', 'Replaced with a new request'],
} as const;

const SENT = { approve: 'Approval', reject: 'Rejection', respond: 'Response' };

const byWhom = (name: string | undefined) => (name ? ` by ${name}` : '');

/** Returns undefined while the request still waits for a decision. */
export function resolutionOf(request: Known | undefined): Resolution | undefined {
  if (!request) return { tone: 'quiet', icon: 'stop', text: 'No longer waiting', final: true };
  const { outcome, input, sent } = request;
  const { by, at, edit, reason } = (outcome === 'waiting' && sent) || request;
  const said = edit === undefined ? reason : gistOf(changesIn(edit, input));
  const detail = said && outcome !== 'expired' ? revealedText(said) : undefined;
  if (outcome === 'waiting') {
    const text = sent && `${SENT[sent.decision]} sent${byWhom(by)}`;
    return text ? { tone: 'busy', icon: 'send', text, detail, at, final: false } : undefined;
  }
  const [tone, icon, verb] = OUTCOMES[outcome];
  const text = `${verb}${outcome === 'approved' && edit !== undefined ? ' with changes' : ''}${byWhom(by)}`;
  return { tone, icon, text, detail, at, final: true };
}

function changesIn(edit: Json, input: Json): Json {
  if (!isObject(edit) || !isObject(input)) return edit;
  const changed = Object.keys({ ...input, ...edit }).filter(
    (name) => JSON.stringify(edit[name]) !== JSON.stringify(input[name]),
  );
  return Object.fromEntries(changed.map((name) => [name, name in edit ? edit[name]! : 'left out']));
}

export function ResolutionLine({ tone, icon, text, detail: said, at, final }: Resolution) {
  const detail = [!final && 'No worker has taken it yet', said].filter(Boolean).join(' · ');
  return (
    <div class={`resolution ${tone}`}>
      <Icon name={icon} />
      <p>
        <b class="clip" title={text}>
          {text}
        </b>
        <small class="clip" title={detail}>
          {detail}
        </small>
      </p>
      <small>{at !== undefined && <Time at={at} />}</small>
    </div>
  );
}

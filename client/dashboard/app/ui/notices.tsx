// Short messages that outlast the form that caused them.
import { useState } from 'preact/hooks';
import type { Receipt } from '../../../backend.ts';
import { useListener } from '../hooks.ts';
import { Icon } from './icon.tsx';

type Notice = { text: string; tone: 'good' | 'warn' };

const board = new EventTarget();
let latest: Notice | undefined;

function post(notice: Notice | undefined): void {
  latest = notice;
  board.dispatchEvent(new Event('change'));
}

/** Good news goes away by itself. A warning stays until it is dismissed. */
export function notify(text: string, tone: Notice['tone'] = 'good'): void {
  const notice = { text, tone };
  post(notice);
  if (tone === 'good') setTimeout(() => latest === notice && post(undefined), 4000);
}

const UNCONFIRMED: Record<Exclude<Receipt, 'accepted'>, string> = {
  sent: 'Sent, but no worker has taken it yet. It will be read as soon as one is running.',
  changed: 'Not approved yet: the schema makes something else of your edit. Check the new request.',
  repeated: 'Someone else answered first. Theirs stands, and yours was not used.',
  conflicting: 'Someone else decided the other way first. Their decision stands.',
  stale: 'Too late: the run no longer waits for this. Nothing was changed.',
  unknown: 'The run knows of no such request. Nothing was changed.',
};

export function report(receipt: Receipt, success: string): void {
  if (receipt === 'accepted') notify(success);
  else notify(UNCONFIRMED[receipt], 'warn');
}

export function Notices() {
  const [notice, setNotice] = useState(latest);
  useListener(board, 'change', () => setNotice(latest));
  return (
    <div class="notices" role="status">
      {notice && (
        <div class={`callout ${notice.tone}`}>
          <Icon name={notice.tone === 'good' ? 'done' : 'alert'} />
          <p>{notice.text}</p>
          <button class="plain square" aria-label="Dismiss" onClick={() => post(undefined)}>
            <Icon name="close" />
          </button>
        </div>
      )}
    </div>
  );
}

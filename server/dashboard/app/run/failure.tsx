// Why a run failed, and how to go on from there.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { Run } from '../../../../client/run.ts';
import type { RunSummary } from '../../../../client/summaries.ts';
import type { Failure } from '../../../../core/failure.ts';
import type { LimitOptions } from '../../../../core/limits.ts';
import { useAccess } from '../access.ts';
import { withSizes } from '../format.ts';
import { useAction } from '../hooks.ts';
import { link } from '../route.ts';
import { Dialog } from '../ui/dialog.tsx';
import { FieldBox } from '../ui/field.tsx';
import { Icon } from '../ui/icon.tsx';
import { Problem } from '../ui/page.tsx';

export function Reason({ code, message, children }: Failure & { children?: ComponentChildren }) {
  return (
    <div class="callout bad failure">
      <Icon name="alert" />
      <p tabindex={0}>
        {withSizes(message)} <code>{code}</code>
      </p>
      {children}
    </div>
  );
}

type Limit = { name: keyof LimitOptions; label: string };

function limitOf({ code, message }: Failure): Limit | undefined {
  if (code === 'step_limit') return { name: 'steps', label: 'Most steps' };
  if (code === 'tool_call_limit') return { name: 'toolCalls', label: 'Most tool calls' };
  if (code === 'time_limit') return { name: 'time', label: 'Most seconds of work' };
  if (code !== 'budget_limit') return undefined;
  return message.includes('$') ? { name: 'cost', label: 'Most US dollars' } : { name: 'tokens', label: 'Most tokens' };
}

type Props = { run: Run; summary: RunSummary; onRetry: (id: string) => void };

export function FailureNotice({ run, summary: { state, failure, retryable, retriedAs }, onRetry }: Props) {
  const { me } = useAccess();
  const { on, busy, error } = useAction();
  const [raising, setRaising] = useState(false);
  if (!failure || state === 'cancelled') return null;
  const limit = me.admin ? limitOf(failure) : undefined;
  const retry = async (limits?: LimitOptions) => onRetry((await run.retry({ limits })).id);
  return (
    <Reason {...failure}>
      <div class="actions">
        {retryable && limit && <button onClick={() => setRaising(true)}>Raise the limit</button>}
        {retryable && (
          <button disabled={busy} onClick={on(() => retry())}>
            Retry
          </button>
        )}
        {retriedAs && (
          <a class="button" href={link('runs', retriedAs)}>
            Open its retry
          </a>
        )}
      </div>
      {retryable && <Problem error={error} />}
      {raising && limit && (
        <Raise {...limit} reason={failure.message} retry={retry} onClose={() => setRaising(false)} />
      )}
    </Reason>
  );
}

type RaiseProps = Limit & { reason: string; retry: (limits: LimitOptions) => unknown; onClose: () => void };

function Raise({ name, label, reason, retry, onClose }: RaiseProps) {
  const [text, setText] = useState('');
  function act() {
    if (!(Number(text) > 0)) throw new Error(`The limit has to be a number above 0, not "${text}".`);
    return retry({ [name]: name === 'time' ? Number(text) * 1000 : Number(text) });
  }
  return (
    <Dialog title="Retry with a higher limit" verb="Start the retry" act={act} onClose={onClose}>
      <p>{reason} The retry goes on from there, and counts from zero.</p>
      <FieldBox field={{ kind: 'number', label, required: true }} text={text} onText={setText} />
    </Dialog>
  );
}

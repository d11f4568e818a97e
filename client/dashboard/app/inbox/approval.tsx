import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Pending } from '../../../../workflows/events.ts';
import { isObject, type Json } from '../../../../workflows/json.ts';
import { isFork } from '../../../pending.ts';
import type { Run } from '../../../run.ts';
import { useAccess } from '../access.ts';
import { useAction } from '../hooks.ts';
import { FieldBox, useEditor } from '../ui/editor.tsx';
import { fieldsOfValue } from '../ui/fields.ts';
import { revealedJson } from '../ui/hidden.tsx';
import { Icon } from '../ui/icon.tsx';
import { report } from '../ui/notices.tsx';
import { Problem } from '../ui/page.tsx';
import { Whole } from '../ui/value.tsx';

type Props = { run: Run; id: string; input: Json };
type Mode = 'reading' | 'editing' | 'rejecting';

export function Approval({ run, pending }: { run: Run; pending: Pending }) {
  const { id, input, messages } = pending;
  const props = { run, id, input };
  const editable = !isFork(input) && !(messages && JSON.stringify(input) === '{}');
  const { me, sender } = useAccess();
  const [mode, setMode] = useState<Mode>('reading');
  const { on, busy, error } = useAction();
  const shown = useMemo(() => <Subject {...pending} />, [pending]);
  const back = () => setMode('reading');

  if (mode === 'editing') return <Edit {...props} onBack={back} />;
  if (mode === 'rejecting') return [shown, <Reject {...props} onBack={back} />];
  if (!me.approver) return [shown, <small>Only an approver can decide this.</small>];
  return (
    <>
      {shown}
      <Problem error={error} />
      <div class="actions">
        <button disabled={busy} onClick={() => setMode('rejecting')}>
          Reject
        </button>
        {editable && (
          <button disabled={busy} onClick={() => setMode('editing')}>
            Edit
          </button>
        )}
        <button
          class="primary"
          disabled={busy}
          onClick={on(async () => report(await run.approve(id, sender), 'Approved.'))}
        >
          Approve
        </button>
      </div>
    </>
  );
}

function Subject({ input, parsed, messages = [] }: Pending) {
  const titled = (title: string, value: Json) => [<h3 class="caption">{title}</h3>, <Input value={value} />];
  if (parsed === undefined && messages.length === 0) return <Input value={input} />;
  return (
    <>
      {parsed !== undefined && titled('What will run', parsed)}
      {JSON.stringify(input) !== '{}' && titled(parsed === undefined ? 'Input' : 'What was asked for', input)}
      {messages.map((message) => titled('Message', message))}
    </>
  );
}

function Input({ value }: { value: Json }) {
  return (
    <>
      <Whole value={value} />
      {revealedJson(value) !== JSON.stringify(value, null, 2) && (
        <div class="callout warn">
          <Icon name="alert" />
          <p>This input has characters that are invisible or change the order of text. Each is shown by its code.</p>
        </div>
      )}
    </>
  );
}

function Edit({ run, id, input, onBack }: Props & { onBack: () => void }) {
  const { sender } = useAccess();
  const editor = useEditor(isObject(input) ? fieldsOfValue(input) : [], input);
  async function approve() {
    const edited = editor.read();
    // The engine reads null as no edit, which would approve what the model wrote.
    if (edited === null) throw new Error('The input cannot be null.');
    const changed = JSON.stringify(edited) !== JSON.stringify(input);
    const receipt = await run.approve(id, { ...sender, ...(changed && { input: edited }) });
    report(receipt, changed ? 'Approved with your changes.' : 'Approved.');
  }
  return (
    <Verdict verb="Approve with changes" tone="primary" act={approve} onBack={onBack}>
      {editor.view}
    </Verdict>
  );
}

export function Reject({ run, id, onBack }: { run: Run; id: string; onBack: () => void }) {
  const { sender } = useAccess();
  const [reason, setReason] = useState('');
  const reject = async () => report(await run.reject(id, { ...sender, reason: reason || undefined }), 'Rejected.');
  const field = { name: 'reason', label: 'Reason', kind: 'text', hint: 'The model is told this.' } as const;
  return (
    <Verdict verb="Confirm rejection" tone="danger" act={reject} onBack={onBack}>
      <FieldBox field={field} text={reason} onText={setReason} />
    </Verdict>
  );
}

type VerdictProps = { verb: string; tone: string; act: () => unknown; onBack: () => void; children: ComponentChildren };

function Verdict({ verb, tone, act, onBack, children }: VerdictProps) {
  const { on, busy, error } = useAction();
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => form.current?.querySelector<HTMLElement>('input, textarea, select')?.focus(), []);
  return (
    <form class="stack" ref={form} onSubmit={on(act)}>
      {children}
      <Problem error={error} />
      <div class="actions">
        <button type="button" onClick={onBack}>
          Back
        </button>
        <button class={tone} disabled={busy}>
          {verb}
        </button>
      </div>
    </form>
  );
}

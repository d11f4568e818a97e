// The forms for approving, editing or rejecting a request.
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { isFork } from '../../../../client/pending.ts';
import type { Run } from '../../../../client/run.ts';
import { whyNotDecide } from '../../../../core/approval.ts';
import type { Pending } from '../../../../core/pending.ts';
import { type Json, type JsonObject, withDefaults } from '../../../../util/json.ts';
import { useAccess } from '../access.ts';
import { useAction, useDraft, useQuery } from '../hooks.ts';
import { Attachments } from '../ui/attachments.tsx';
import { Editor, useEditor } from '../ui/editor.tsx';
import { FieldBox } from '../ui/field.tsx';
import { revealedJson } from '../ui/hidden.tsx';
import { Problem, Warning } from '../ui/page.tsx';
import { FullValue } from '../ui/value.tsx';
import { keyOf, subjectOf, useDecide } from './decide.ts';
import { schemaOf } from './schema.ts';

type Props = { run: Run; pending: Pending };
type FormProps = Props & { onBack: () => void };

export const useMode = (pending: Pending) =>
  useDraft<'reading' | 'editing' | 'rejecting'>(`mode ${keyOf(pending)}`, 'reading');

export function Approval(props: Props) {
  const { run, pending } = props;
  const { id, input, messages } = pending;
  const editable = !isFork(input) && !((messages ?? pending.flow) && JSON.stringify(input) === '{}');
  const { client, me } = useAccess();
  const decide = useDecide(pending);
  const [mode, setMode] = useMode(pending);
  const { on, busy, error } = useAction();
  const extras = useMemo(() => <Extras {...props} />, [pending]);
  const shown = useMemo(() => [<Subject {...pending} />, extras], [pending]);
  const back = () => setMode('reading');
  const isEditing = mode === 'editing';
  // Without a schema, the form is made from the input itself.
  const form = useQuery(
    async () => isEditing && { schema: await schemaOf(client, pending).catch(() => undefined) },
    [isEditing],
  ).data;

  if (isEditing && form) return [extras, <Edit {...props} {...form} onBack={back} />];
  if (mode === 'rejecting') return [shown, <Reject {...props} onBack={back} />];
  const refusal = whyNotDecide(pending, me);
  if (refusal) return [shown, <small class="actions">{refusal}</small>];
  return (
    <>
      {shown}
      <Problem error={error} />
      <div class="actions">
        <button disabled={busy} onClick={() => setMode('rejecting')}>
          Reject
        </button>
        {editable && (
          <button disabled={busy || isEditing} onClick={() => setMode('editing')}>
            Edit
          </button>
        )}
        <button
          class="primary"
          disabled={busy || isEditing}
          onClick={on(() => decide((sender) => run.approve(id, sender), 'Approved.'))}
        >
          Approve
        </button>
      </div>
    </>
  );
}

const titled = (title: string, value: Json) => [<h3 class="caption">{title}</h3>, <Input value={value} />];

function Subject({ input, parsed, messages = [], flow }: Pending) {
  if (flow && parsed === undefined && JSON.stringify(input) === '{}') return null;
  if (parsed === undefined && messages.length === 0) return <Input value={input} />;
  return (
    <>
      {parsed !== undefined && titled('What will run', parsed)}
      {JSON.stringify(input) !== '{}' && titled(parsed === undefined ? 'Input' : 'What was asked for', input)}
    </>
  );
}

/** The files and messages that an approval lets through, besides the input. */
function Extras({ run, pending: { files, messages = [] } }: Props) {
  return (
    <>
      <Attachments run={run} files={files} open />
      {messages.map((message) => titled(typeof message === 'string' ? 'Message' : 'Value for its memory', message))}
    </>
  );
}

function Input({ value }: { value: Json }) {
  return (
    <>
      <FullValue value={value} />
      {revealedJson(value) !== JSON.stringify(value, null, 2) && (
        <Warning>
          This input has characters that are invisible or change the order of text. Each is shown by its code.
        </Warning>
      )}
    </>
  );
}

function Edit({ run, pending, schema, onBack }: FormProps & { schema?: JsonObject }) {
  const decide = useDecide(pending);
  // Take defaults from `parsed`, because a computed default, such as a new id, differs from the one in the schema.
  const editor = useEditor(`edit ${keyOf(pending)}`, schema, withDefaults(pending.input, pending.parsed));
  function approve() {
    const input = editor.read();
    // The engine reads null as no edit, which would approve what the model wrote.
    if (input === null) throw new Error('The input cannot be null.');
    const changed = editor.isChanged();
    const success = changed ? 'Approved with your changes.' : 'Approved.';
    return decide((sender) => run.approve(pending.id, { ...sender, ...(changed && { input }) }), success);
  }
  return (
    <DecisionForm verb="Approve with changes" tone="primary" act={approve} onBack={onBack}>
      {(error) => (
        <>
          <Editor editor={editor} error={error} />
          <small class="draft-note">This is your draft. The request was: {subjectOf(pending)}</small>
        </>
      )}
    </DecisionForm>
  );
}

export function Reject({ run, pending, onBack }: FormProps) {
  const decide = useDecide(pending);
  const [reason, setReason] = useDraft(`reason ${keyOf(pending)}`, '');
  const kind = pending.kind === 'approval' ? 'approval' : 'response';
  const reject = () =>
    decide((sender) => run.reject(pending.id, { ...sender, kind, reason: reason || undefined }), 'Rejected.');
  const field = {
    label: 'Reason',
    kind: 'text',
    hint: `The ${pending.flow ? 'flow' : 'model'} is told this.`,
  } as const;
  return (
    <DecisionForm verb="Confirm rejection" tone="danger" act={reject} onBack={onBack}>
      {(error) => [<FieldBox field={field} text={reason} onText={setReason} />, <Problem error={error} />]}
    </DecisionForm>
  );
}

type DecisionFormProps = {
  verb: string;
  tone: string;
  act: () => unknown;
  onBack: () => void;
  children: (error: unknown) => ComponentChildren;
};

function DecisionForm({ verb, tone, act, onBack, children }: DecisionFormProps) {
  const { on, busy, error } = useAction();
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => form.current?.querySelector<HTMLElement>('input, textarea, select')?.focus(), []);
  return (
    <form class="stack" novalidate ref={form} onSubmit={on(act)}>
      {children(error)}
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

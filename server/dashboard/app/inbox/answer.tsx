// The forms for answering a run: a flow's question, the result of a tool that a person answers, or values that it waits for.
import type { ComponentChildren } from 'preact';
import { Run } from '../../../../client/run.ts';
import { questionOf } from '../../../../core/flow-text.ts';
import type { Pending } from '../../../../core/pending.ts';
import type { Json, JsonObject } from '../../../../util/json.ts';
import { useAccess } from '../access.ts';
import { useAction, useDraft } from '../hooks.ts';
import { useKept } from '../stable-layout.ts';
import { Editor, useEditor } from '../ui/editor.tsx';
import { FieldBox } from '../ui/field.tsx';
import { parseJson } from '../ui/fields.ts';
import { Revealed } from '../ui/hidden.tsx';
import { Problem } from '../ui/page.tsx';
import { FullValue } from '../ui/value.tsx';
import { Reject, useMode } from './approval.tsx';
import { keyOf, useDecide } from './decide.ts';

const TAKEN = 'The run has it.';

export function Answer({ run, pending, input }: { run: Run; pending: Pending; input: Json }) {
  const { client, me } = useAccess();
  // A value that is provided to the top-level run goes to every flow below it that waits for that key.
  const target = pending.flow ? new Run(client.backend, pending.run) : run;
  const decide = useDecide(pending);
  const [mode, setMode] = useMode(pending);
  const keys = useKept(pending.keys ?? [], (key) => key).map(({ key, gone }) => (
    <AnswerForm
      key={key}
      pending={pending}
      label={key}
      verb={gone ? 'Provided' : 'Provide'}
      send={gone ? undefined : (value) => decide((sender) => target.provide(key, value, sender), TAKEN)}
    />
  ));
  const respond = (output: Json) => decide((sender) => run.respond(pending.id, output, sender), TAKEN);
  const question = questionOf({ ...pending, input });
  const reject = (
    <button type="button" onClick={() => setMode('rejecting')}>
      Reject
    </button>
  );
  const response =
    mode === 'rejecting' ? (
      <Reject run={run} pending={pending} onBack={() => setMode('reading')} />
    ) : pending.schema ? (
      <SchemaForm pending={pending} send={respond}>
        {reject}
      </SchemaForm>
    ) : (
      <AnswerForm pending={pending} label="Response" verb="Respond" send={respond}>
        {reject}
      </AnswerForm>
    );
  if (pending.flow && pending.keys && !me.admin) return <small>The application or an admin provides this.</small>;
  return (
    <>
      {question === undefined ? (
        JSON.stringify(input) !== '{}' && <FullValue value={input} />
      ) : (
        <p class="verbatim" dir="auto">
          <Revealed text={question} />
        </p>
      )}
      {pending.keys ? keys : response}
    </>
  );
}

type FormProps = {
  pending: Pending;
  label: string;
  verb: string;
  send?: (value: Json) => Promise<void>;
  children?: ComponentChildren;
};

function SchemaForm({ pending, send, children }: Omit<FormProps, 'label' | 'verb'>) {
  const editor = useEditor(`answer ${keyOf(pending)}`, pending.schema as JsonObject);
  const { on, busy, error } = useAction();
  return (
    <form class="stack" novalidate onSubmit={on(() => send?.(editor.read()))}>
      <Editor editor={editor} error={error} label="Answer" />
      <div class="actions">
        {children}
        <button class="primary" disabled={busy}>
          Respond
        </button>
      </div>
    </form>
  );
}

function AnswerForm({ pending, label, verb, send, children }: FormProps) {
  const [{ text, isJson }, setDraft] = useDraft(`answer ${keyOf(pending)} ${label}`, { text: '', isJson: false });
  const { on, busy, error } = useAction();
  return (
    <form class="stack" onSubmit={on(() => send?.(isJson ? parseJson(text) : text))}>
      <FieldBox
        field={{ label, kind: isJson ? 'json' : 'text', required: true }}
        text={text}
        onText={(typed) => setDraft({ text: typed, isJson })}
      />
      <Problem error={error} />
      <div class="actions">
        <label class="check">
          <input type="checkbox" checked={isJson} onChange={() => setDraft({ text, isJson: !isJson })} />
          Send as JSON
        </label>
        {children}
        <button class="primary" disabled={busy || !send}>
          {verb}
        </button>
      </div>
    </form>
  );
}

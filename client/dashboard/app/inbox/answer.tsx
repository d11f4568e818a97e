// Gives a run the result of a tool that people answer, or the memory keys that a tool waits for.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { Pending } from '../../../../workflows/events.ts';
import type { Json } from '../../../../workflows/json.ts';
import type { Receipt } from '../../../backend.ts';
import type { Run } from '../../../run.ts';
import { useAccess } from '../access.ts';
import { useAction } from '../hooks.ts';
import { FieldBox } from '../ui/editor.tsx';
import { parseJson } from '../ui/fields.ts';
import { report } from '../ui/notices.tsx';
import { Problem } from '../ui/page.tsx';
import { Whole } from '../ui/value.tsx';
import { Reject } from './approval.tsx';

export function Answer({ run, pending: { id, keys }, input }: { run: Run; pending: Pending; input: Json }) {
  const { sender } = useAccess();
  const [rejecting, setRejecting] = useState(false);
  const response = rejecting ? (
    <Reject run={run} id={id} onBack={() => setRejecting(false)} />
  ) : (
    <AnswerForm label="Response" verb="Respond" send={(output) => run.respond(id, output, sender)}>
      <button type="button" onClick={() => setRejecting(true)}>
        Reject
      </button>
    </AnswerForm>
  );
  return (
    <>
      {JSON.stringify(input) !== '{}' && <Whole value={input} />}
      {keys?.map((key) => (
        <AnswerForm key={key} label={key} verb="Provide" send={(value) => run.provide(key, value, sender)} />
      )) ?? response}
    </>
  );
}

type FormProps = { label: string; verb: string; send: (value: Json) => Promise<Receipt>; children?: ComponentChildren };

function AnswerForm({ label, verb, send, children }: FormProps) {
  const [text, setText] = useState('');
  const [isJson, setIsJson] = useState(false);
  const { on, busy, error } = useAction();
  const submit = on(async () => report(await send(isJson ? parseJson(text, label) : text), 'The run has it.'));
  return (
    <form class="stack" onSubmit={submit}>
      <FieldBox
        field={{ name: label, label, kind: isJson ? 'json' : 'text', required: true }}
        text={text}
        onText={setText}
      />
      <Problem error={error} />
      <div class="actions">
        <label class="check">
          <input type="checkbox" checked={isJson} onChange={() => setIsJson(!isJson)} />
          Send as JSON
        </label>
        {children}
        <button class="primary" disabled={busy}>
          {verb}
        </button>
      </div>
    </form>
  );
}

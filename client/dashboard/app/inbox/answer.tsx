// Gives a run the result of a tool that people answer, or the memory keys that a tool waits for.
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

export function Answer({ run, pending: { id, keys }, input }: { run: Run; pending: Pending; input: Json }) {
  const { sender } = useAccess();
  return (
    <>
      {JSON.stringify(input) !== '{}' && <Whole value={input} />}
      {keys?.map((key) => (
        <AnswerForm key={key} label={key} verb="Provide" send={(value) => run.provide(key, value, sender)} />
      )) ?? <AnswerForm label="Response" verb="Respond" send={(output) => run.respond(id, output, sender)} />}
    </>
  );
}

function AnswerForm({ label, verb, send }: { label: string; verb: string; send: (value: Json) => Promise<Receipt> }) {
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
        <button class="primary" disabled={busy}>
          {verb}
        </button>
      </div>
    </form>
  );
}

import { useState } from 'preact/hooks';
import type { StartOptions } from '../../../../client/backend.ts';
import type { AgentSummary } from '../../../../client/summaries.ts';
import { isObject, type JsonObject, parseJson } from '../../../../util/json.ts';
import { useAccess } from '../access.ts';
import { useAction, useDraft } from '../hooks.ts';
import type { IdFor } from '../ids.ts';
import { Composer, FilePicker } from '../ui/composer.tsx';
import { Editor, useEditor } from '../ui/editor.tsx';
import { FieldBox } from '../ui/field.tsx';

type Content = { input: StartOptions['input']; files: File[] };
type Props = {
  agent: AgentSummary;
  /** Whom the run is for, where an admin has said. */
  user?: string;
  /** The tenant that the run is for, where the holder of the API key has said. */
  tenant?: string;
  start: (options: Pick<StartOptions, 'input' | 'files' | 'id' | 'user' | 'tenant' | 'context'>) => Promise<unknown>;
};

/** A form made from the agent's input schema, or a message box for an agent that takes text. */
export function StartForm({ agent, user, tenant, start }: Props) {
  const [key] = useState(`start ${location.hash.split('?')[0]}`);
  const [typed, setTyped] = useDraft(`context ${agent.id}`, '');
  // A signed-in user's context comes from `authenticate`.
  const asksForContext = useAccess().me.user === undefined && agent.hasContext;
  async function send({ input, files }: Content, idFor: IdFor) {
    const context = asksForContext && typed.trim() ? (parseJson(typed) ?? null) : undefined;
    if (context !== undefined && !isObject(context)) throw new Error('The context must be a JSON object.');
    return start({ input, files, user, tenant, context, id: idFor(key, [user, tenant, input, context], files) });
  }
  return (
    <>
      {asksForContext && (
        <FieldBox field={{ label: 'Context', kind: 'json', required: true }} text={typed} onText={setTyped} />
      )}
      <InputForm draft={key} agent={agent} send={send} />
    </>
  );
}

function InputForm({ draft, agent, send }: Omit<FormProps, 'schema'> & { agent: AgentSummary }) {
  if (agent.flow) return <SchemaForm draft={draft} schema={agent.input ?? ANY_INPUT} send={send} isFlow />;
  if (agent.input && agent.input.type !== 'string')
    return <SchemaForm draft={draft} schema={agent.input} send={send} />;
  const label = `Message ${agent.name ?? agent.id}`;
  return (
    <Composer attach label={label} verb="Start run" send={(input, files, idFor) => send({ input, files }, idFor)} />
  );
}

type FormProps = { draft: string; schema: JsonObject; send: (content: Content, idFor: IdFor) => Promise<unknown> };

const ANY_INPUT = { description: 'A JSON object, or text in quotes.' };

function SchemaForm({ draft, schema, send, isFlow }: FormProps & { isFlow?: boolean }) {
  const editor = useEditor(draft, schema, schema.type === 'string' ? '' : {});
  const [files, setFiles] = useState<File[]>([]);
  const { on, busy, error } = useAction();
  const submit = on(async (idFor) => {
    await send({ input: editor.read() as JsonObject, files }, idFor);
    editor.clear();
    setFiles([]);
  });
  return (
    <form class="card padded stack" novalidate onSubmit={submit}>
      <Editor editor={editor} error={error} />
      <div class="actions">
        {!isFlow && <FilePicker files={files} onFiles={setFiles} />}
        <button class="primary" disabled={busy}>
          Start run
        </button>
      </div>
    </form>
  );
}

import { useState } from 'preact/hooks';
import type { JsonObject } from '../../../../workflows/json.ts';
import type { AgentSummary, StartOptions } from '../../../backend.ts';
import { useAction } from '../hooks.ts';
import { Composer, FilePicker } from '../ui/composer.tsx';
import { useEditor } from '../ui/editor.tsx';
import { fieldsOfSchema } from '../ui/fields.ts';
import { Problem } from '../ui/page.tsx';

type Start = (options: Pick<StartOptions, 'input' | 'files'>) => Promise<unknown>;

/** A form made from the agent's input schema, or a message box for an agent that takes text. */
export function StartForm({ agent, start }: { agent: AgentSummary; start: Start }) {
  if (agent.input && agent.input.type !== 'string') return <SchemaForm schema={agent.input} start={start} />;
  const label = `Message ${agent.name ?? agent.id}`;
  return <Composer attach label={label} verb="Start run" send={(input, files) => start({ input, files })} />;
}

function SchemaForm({ schema, start }: { schema: JsonObject; start: Start }) {
  const editor = useEditor(fieldsOfSchema(schema));
  const [files, setFiles] = useState<File[]>([]);
  const { on, busy, error } = useAction();
  return (
    <form class="card padded stack" onSubmit={on(() => start({ input: editor.read() as JsonObject, files }))}>
      {editor.view}
      <Problem error={error} />
      <div class="actions">
        <FilePicker files={files} onFiles={setFiles} />
        <button class="primary" disabled={busy}>
          Start run
        </button>
      </div>
    </form>
  );
}

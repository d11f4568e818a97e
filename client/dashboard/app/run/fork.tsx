import { useState } from 'preact/hooks';
import type { Run } from '../../../run.ts';
import { go } from '../route.ts';
import { Dialog } from '../ui/dialog.tsx';
import { FieldBox } from '../ui/editor.tsx';

/** `answered`: the step ends in an answer, so the model has nothing to go on with but a new message. */
type Props = { run: Run; step: number; answered: boolean; onClose: () => void };

export function ForkDialog({ run, step, answered, onClose }: Props) {
  const [message, setMessage] = useState('');
  const [model, setModel] = useState('');
  async function fork() {
    const made = await run.fork({ step, message: message || undefined, model: model.trim() || undefined });
    go('runs', made.id);
  }
  return (
    <Dialog title={`Fork from step ${step}`} verb="Start fork" act={fork} onClose={onClose}>
      <p>A new run goes on from the end of this step. No earlier tool runs again, and this run stays as it is.</p>
      <FieldBox
        field={{ name: 'message', label: 'Message', kind: 'text', required: answered }}
        text={message}
        onText={setMessage}
      />
      <FieldBox
        field={{
          name: 'model',
          label: 'Model',
          kind: 'text',
          hint: "openai/ID, anthropic/ID, or one of the agent's own.",
        }}
        text={model}
        onText={setModel}
      />
    </Dialog>
  );
}

// The buttons that save a run as a case for evals, and that say what its answer should have been.
import { useState } from 'preact/hooks';
import { isOperator } from '../../../../client/remote/wire.ts';
import type { RunSummary } from '../../../../client/summaries.ts';
import { isObject, type Json, parseJson } from '../../../../util/json.ts';
import { useAccess } from '../access.ts';
import { titleOf } from '../format.ts';
import { useAction, useDraft } from '../hooks.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Icon } from '../ui/icon.tsx';
import { notify } from '../ui/notices.tsx';
import { Problem } from '../ui/page.tsx';

export function SaveCase({ summary }: { summary: RunSummary }) {
  const { client, me } = useAccess();
  const { id, savedCase, fork, retryOf } = summary;
  const { on, busy, error } = useAction();
  const [isEditing, setEditing] = useState(false);
  // A fork or a retry has no input of its own.
  if (!isOperator(me) || (summary.eval ?? fork ?? retryOf)) return null;

  async function toggle() {
    await (savedCase ? client.evals.removeCase(id) : client.evals.saveCase(id));
    const text = savedCase ? 'It is no longer a case.' : 'Saved. An eval gets it with fromRuns({ saved: true }).';
    notify(text, { subject: titleOf(summary) });
  }
  return (
    <>
      <div class="save-case">
        {savedCase && (
          <button class="plain" onClick={() => setEditing(true)}>
            Expected answer
          </button>
        )}
        <button class="plain busy" aria-pressed={Boolean(savedCase)} disabled={busy} onClick={on(toggle)}>
          <Icon name="evals" />
          {savedCase ? 'Saved as case' : 'Save as case'}
        </button>
      </div>
      <Problem error={error} />
      {isEditing && <ExpectedDialog run={id} saved={savedCase?.expected} onClose={() => setEditing(false)} />}
    </>
  );
}

function ExpectedDialog({ run, saved = '', onClose }: { run: string; saved?: Json; onClose: () => void }) {
  const { evals } = useAccess().client;
  const initial = typeof saved === 'string' ? saved : JSON.stringify(saved, null, 2);
  const [text, setText] = useDraft(`expected ${run}`, initial);
  const parsed = parseJson(text);
  const isJson = isObject(parsed) || Array.isArray(parsed);
  async function save() {
    if (text !== initial) await evals.saveCase(run, text.trim() ? { expected: isJson ? parsed : text } : {});
    setText(undefined);
  }
  return (
    <Dialog title="What should the answer be?" verb="Save" act={save} onClose={onClose}>
      <p>Scorers get this as the expected value. If you leave it empty, they get the run's own answer.</p>
      <textarea
        aria-label="Expected answer"
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
      />
      <small>{text.trim() && (isJson ? 'It is saved as JSON.' : 'It is saved as text.')}</small>
    </Dialog>
  );
}

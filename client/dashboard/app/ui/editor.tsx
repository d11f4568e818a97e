// Edits a JSON value, as a form or as text.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { asText, type Json } from '../../../../workflows/json.ts';
import { useAction } from '../hooks.ts';
import { type Field, parseJson, readFields, textOf } from './fields.ts';
import { revealedJson } from './hidden.tsx';
import { Problem } from './page.tsx';

/** With no `fields`, `whole` is edited as JSON. `read` throws while the text is not valid. */
export function useEditor(fields: Field[], whole: Json = {}): { view: ComponentChildren; read: () => Json } {
  const [drafts, setDrafts] = useState(new Map<string, string>());
  const [typed, setTyped] = useState<string>();
  const { on, error } = useAction();
  const json = typed ?? (fields.length === 0 ? revealedJson(whole) : undefined);
  const read = () => (json === undefined ? readFields(fields, drafts) : parseJson(json, 'The input'));

  const view =
    json === undefined ? (
      <>
        {fields.map((field) => (
          <FieldBox
            field={field}
            text={drafts.get(field.name) ?? textOf(field)}
            onText={(text) => setDrafts(new Map(drafts).set(field.name, text))}
          />
        ))}
        <Problem error={error} />
        <button type="button" class="link" onClick={on(() => setTyped(revealedJson(read())))}>
          Edit as JSON
        </button>
      </>
    ) : (
      <FieldBox field={{ name: 'input', label: 'Input', kind: 'json', required: true }} text={json} onText={setTyped} />
    );
  return { view, read };
}

export function FieldBox({ field, text, onText }: { field: Field; text: string; onText: (text: string) => void }) {
  const { kind, label, hint, required, choices = [] } = field;
  const box = {
    value: text,
    required,
    'aria-label': label,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onText(currentTarget.value),
  };
  return (
    <label class="field">
      <span>
        {label} <small>{[kind === 'json' && 'JSON', !required && 'optional'].filter(Boolean).join(', ')}</small>
      </span>
      {kind === 'number' && <input type="number" step="any" {...box} />}
      {kind === 'text' && <textarea rows={1} {...box} />}
      {kind === 'json' && <textarea class="mono" rows={3} spellcheck={false} {...box} />}
      {kind === 'choice' && (
        <select {...box}>
          <option value="" />
          {choices.map((choice) => (
            <option value={revealedJson(choice)}>{asText(choice)}</option>
          ))}
        </select>
      )}
      {hint && <small>{hint}</small>}
    </label>
  );
}

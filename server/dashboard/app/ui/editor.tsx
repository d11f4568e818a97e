// Edits a JSON value, as a form or as text.
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import type { Json, JsonObject } from '../../../../util/json.ts';
import { useAction, useDraft } from '../hooks.ts';
import { FieldBox, Notes } from './field.tsx';
import {
  ANY,
  blankEntry,
  type Entry,
  entryOf,
  firstEntry,
  jsonEntry,
  pathTo,
  type Problems,
  problemsOf,
  switchedTo,
  valueOf,
} from './fields.ts';
import { revealedText } from './hidden.tsx';
import { Problem } from './page.tsx';
import { Shape } from './shape.ts';

/** The state of an `Editor`. `key` names its saved draft. `read` throws if any field is invalid. With no `value`, it starts blank. */
export function useEditor(key: string, schema: JsonObject | undefined, value?: Json) {
  const shape = useMemo(() => new Shape(schema), [schema]);
  const first = useMemo(() => (value === undefined ? firstEntry(shape, true) : entryOf(shape, value)), [shape]);
  const [entry, setEntry] = useDraft(key, first);
  return {
    shape,
    entry,
    setEntry,
    read: () => valueOf(entry),
    isChanged: () => JSON.stringify(valueOf(entry)) !== JSON.stringify(valueOf(first)),
    /** Empties the form, unless more has been typed since this render. */
    clear: () => setEntry((latest) => (latest === entry ? undefined : latest)),
  };
}

type EditorProps = { editor: ReturnType<typeof useEditor>; error: unknown; label?: string };

/** `error` is the error from submitting the value. Problems with a field are shown beside that field. */
export function Editor({ editor: { shape, entry, setEntry, read }, error, label = 'Input' }: EditorProps) {
  const switching = useAction();
  const failure = switching.error ?? error;
  const problems = useMemo(() => problemsOf(failure, entry), [failure]);
  const form = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => form.current?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(), [problems]);
  useLayoutEffect(switching.clearError, [error, entry]);
  const isJson = entry.kind === 'json';
  const toggle = switching.on(() =>
    setEntry(isJson ? entryOf(shape, read()) : jsonEntry(valueOf(entry, { skipBlanks: true }))),
  );
  const whole = { shape, entry, onEntry: setEntry, problems, path: '', labels: [], required: true };
  return (
    <div class="stack" ref={form}>
      {entry.kind === 'object' ? <Fields {...whole} fields={entry.fields} /> : <Part {...whole} labels={[label]} />}
      <Problem error={problems.size === 0 ? failure : entry.kind === 'object' && problems.get('')} />
      <button type="button" class="link" onClick={toggle}>
        {isJson ? 'Edit as a form' : 'Edit as JSON'}
      </button>
    </div>
  );
}

type PartProps = {
  shape: Shape;
  entry: Entry;
  onEntry: (entry: Entry) => void;
  problems: Problems;
  path: string;
  /** The labels of the enclosing fields, followed by this field's own. */
  labels: string[];
  required: boolean;
  onRemove?: () => void;
};

const STANDS_FOR: Partial<Record<Entry['kind'], string>> = { absent: 'Left out', null: 'null', text: 'Empty text' };

function Part(props: PartProps) {
  const { shape, entry, onEntry, problems, path, labels, required, onRemove } = props;
  const [label, fullLabel, problem] = [labels.at(-1)!, labels.join(' '), problems.get(path)];
  // Leaving out a field that has a default would send a value that nobody has seen.
  const optional = !required && shape.initial === undefined;
  const isBlank = entry.kind === 'absent' || entry.kind === 'null';
  const kind = isBlank ? shape.kind : (entry.kind as Shape['kind']);
  const option = (verb: string, act: () => void) => (
    <button type="button" class="link" onClick={act}>
      {verb}
      <span class="spoken">({fullLabel})</span>
    </button>
  );
  const options = [
    shape.nullable && entry.kind !== 'null' && option('Set to null', () => onEntry({ kind: 'null' })),
    optional && entry.kind !== 'absent' && option('Leave out', () => onEntry({ kind: 'absent' })),
    onRemove && option('Remove', onRemove),
  ];

  if (kind === 'list' || kind === 'object') {
    const items = entry.kind === 'list' ? entry.items : [];
    const add = () => onEntry({ kind: 'list', items: [...items, firstEntry(shape.item, true)] });
    return (
      <div class="field" role="group" aria-label={fullLabel}>
        <div class="heading">
          <span>
            {label} {optional && <small>optional</small>}
          </span>
          {options}
        </div>
        <div class="nested stack tight">
          <Notes hint={shape.hint} problem={problem} />
          {isBlank && <small>{STANDS_FOR[entry.kind]}</small>}
          {entry.kind === 'object' && <Fields {...props} fields={entry.fields} />}
          <Items {...props} items={items} />
          {kind === 'list'
            ? option('Add an item', add)
            : isBlank && option('Fill in', () => onEntry(blankEntry(shape)))}
        </div>
      </div>
    );
  }
  const choices = shape.choices.length > 0 ? shape.choices : [true, false];
  // An empty text field means the empty string. Any other empty field means absent or null.
  const emptied: Entry | false =
    kind !== 'text' && (optional ? { kind: 'absent' } : shape.nullable && { kind: 'null' });
  const placeholder = optional || shape.nullable ? STANDS_FOR[(!isBlank && emptied ? emptied : entry).kind] : undefined;
  return (
    <FieldBox
      field={{ kind, label, fullLabel, hint: shape.hint, required: !optional, placeholder, choices }}
      text={'text' in entry ? entry.text : ''}
      onText={(text) => onEntry((!text && emptied) || { kind, text })}
      problem={problem}
    >
      {options}
    </FieldBox>
  );
}

function Fields({ shape, fields, onEntry, problems, path, labels }: PartProps & { fields: [string, Entry][] }) {
  const { tag } = shape;
  const chosenIn = (entry?: Entry) => (entry?.kind === 'choice' && entry.text ? valueOf(entry) : undefined);
  const declared = shape.properties(chosenIn(fields.find(([name]) => name === tag)?.[1]));
  return fields.map(([name, entry], index) => {
    const { shape: inner = ANY, required = true } = declared.find((property) => property.name === name) ?? {};
    function change(next: Entry): void {
      const chosen = name === tag ? chosenIn(next) : undefined;
      if (chosen === undefined) onEntry({ kind: 'object', fields: fields.with(index, [name, next]) });
      else onEntry(switchedTo(shape, chosen, fields));
    }
    const place = { path: pathTo(path, name), labels: [...labels, revealedText(inner.title ?? name)] };
    return <Part key={name} {...{ ...place, entry, problems, required }} shape={inner} onEntry={change} />;
  });
}

function Items({ shape, items, onEntry, problems, path, labels }: PartProps & { items: Entry[] }) {
  return items.map((entry, index) => (
    <Part
      {...{ entry, problems, path: pathTo(path, index), labels: [...labels, `${index + 1}`] }}
      required
      shape={shape.item}
      onEntry={(next) => onEntry({ kind: 'list', items: items.with(index, next) })}
      onRemove={() => onEntry({ kind: 'list', items: items.toSpliced(index, 1) })}
    />
  ));
}

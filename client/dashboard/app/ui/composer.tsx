import { useRef, useState } from 'preact/hooks';
import { useAction } from '../hooks.ts';
import { Icon } from './icon.tsx';
import { Problem } from './page.tsx';

type Props = { label: string; verb: string; attach?: boolean; send: (text: string, files: File[]) => Promise<unknown> };

/** Enter sends, and Shift+Enter starts a new line. */
export function Composer({ label, verb, attach, send }: Props) {
  const [text, setText] = useState('');
  const [files, setFiles] = useState<File[]>([]);
  const { on, busy, error } = useAction();
  const submit = on(async () => {
    if (!text.trim()) return;
    await send(text, files);
    setText('');
    setFiles([]);
  });
  return (
    <form class="stack tight" onSubmit={submit}>
      <Problem error={error} />
      <div class="composer">
        <textarea
          rows={1}
          aria-label={label}
          placeholder={label}
          value={text}
          readonly={busy}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
          onKeyDown={(event) => event.key === 'Enter' && !event.shiftKey && !event.isComposing && submit(event)}
        />
        {attach && <FilePicker files={files} onFiles={setFiles} />}
        <button class="primary square" aria-label={verb} title={verb} disabled={busy || !text.trim()}>
          <Icon name="send" />
        </button>
      </div>
    </form>
  );
}

export function FilePicker({ files, onFiles }: { files: File[]; onFiles: (files: File[]) => void }) {
  const input = useRef<HTMLInputElement>(null);
  const take = ({ currentTarget }: { currentTarget: HTMLInputElement }) => {
    onFiles([...files, ...(currentTarget.files ?? [])]);
    currentTarget.value = '';
  };
  const label = 'Attach images or PDFs';
  return (
    <div class="chips">
      {files.map((file) => (
        <button
          type="button"
          class="chip"
          title="Remove"
          onClick={() => onFiles(files.filter((kept) => kept !== file))}
        >
          {file.name}
          <Icon name="close" />
        </button>
      ))}
      <input ref={input} type="file" hidden multiple accept=".png,.jpg,.jpeg,.gif,.webp,.pdf" onChange={take} />
      <button
        type="button"
        class="plain square"
        aria-label={label}
        title={label}
        onClick={() => input.current?.click()}
      >
        <Icon name="attach" />
      </button>
    </div>
  );
}

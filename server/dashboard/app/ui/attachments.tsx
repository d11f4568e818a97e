import { useEffect } from 'preact/hooks';
import type { Run } from '../../../../client/run.ts';
import type { Attachment } from '../../../../core/content.ts';
import { TEXT_FILE } from '../../../../core/messages.ts';
import { asText } from '../../../../util/json.ts';
import { useQuery } from '../hooks.ts';
import { Fold } from './fold.tsx';
import { Icon } from './icon.tsx';
import { Problem } from './page.tsx';
import { Value } from './value.tsx';

/** Image types that cannot contain scripts. Any other file is only offered for download. */
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;

/** With `open`, the text of each document is shown from the start. */
export function Attachments({ run, files = [], open }: { run: Run; files?: Attachment[]; open?: boolean }) {
  const media = files.filter(({ mediaType }) => mediaType !== TEXT_FILE);
  const texts = files.filter(({ mediaType }) => mediaType === TEXT_FILE);
  return (
    <>
      {media.length > 0 && (
        <div class="chips">
          {media.map((file) => (
            <Attached run={run} file={file} />
          ))}
        </div>
      )}
      {texts.map(({ name = 'Attached text', data }) => (
        <Fold summary={name} open={open}>
          <AttachedText run={run} data={data} />
        </Fold>
      ))}
    </>
  );
}

async function bytesOf(run: Run, data: Attachment['data']) {
  const binary = atob(asText(await run.load(data)));
  return new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
}

function AttachedText({ run, data }: { run: Run; data: Attachment['data'] }) {
  const { data: text, error } = useQuery(async () => new TextDecoder().decode(await bytesOf(run, data)), []);
  return text === undefined ? <Problem error={error} /> : <Value run={run} value={text} />;
}

function Attached({ run, file }: { run: Run; file: Attachment }) {
  const { mediaType, name = mediaType.replace('/', '.'), data } = file;
  const isPicture = PICTURE.test(mediaType);
  const { data: url, error } = useQuery(async () => {
    const bytes = await bytesOf(run, data);
    return URL.createObjectURL(new Blob([bytes], { type: isPicture ? mediaType : 'application/octet-stream' }));
  }, []);
  useEffect(() => () => url && URL.revokeObjectURL(url), [url]);

  if (error) return <Problem error={error} />;
  if (isPicture && url) {
    return (
      <a class="picture" href={url} target="_blank">
        <img src={url} alt={name} />
      </a>
    );
  }
  return (
    <a class="chip" href={url} download={name}>
      <Icon name="file" />
      {name}
    </a>
  );
}

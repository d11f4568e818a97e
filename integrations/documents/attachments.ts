// The files of a run's input. Images and PDFs are kept as they are. Any other file is kept as its text, which every
// model can take and which is exactly what an approver is shown.
import { PerdureError, withCode } from '../../agents/errors.ts';
import type { Attachment } from '../../core/content.ts';
import { TEXT_FILE } from '../../core/messages.ts';
import type { Stash } from '../../store/blobs.ts';
import { charsetIn } from './charset.ts';
import { attach, kindOf, MAX_FILE_BYTES } from './files.ts';

const MAX_FILES = 100;
/** A file with such a name has to be what the name says, so that a download that failed is not passed off as text. */
const MEDIA_NAME = /\.(png|jpe?g|gif|webp|pdf)$/i;

export async function attachAll(files: Blob[], stash: Stash): Promise<Attachment[]> {
  if (files.length > MAX_FILES) throw new PerdureError('invalid_input', `A run takes at most ${MAX_FILES} files.`);
  const attached: Attachment[] = [];
  let room = MAX_FILE_BYTES;
  for (const file of files) {
    const name = file instanceof File ? file.name : '';
    if (MEDIA_NAME.test(name) || kindOf(await file.slice(0, 12).bytes())) {
      attached.push(await attach(file, stash));
      continue;
    }
    const what = `${name ? `The file "${name}"` : 'A file'} cannot be attached`;
    const text = Buffer.from(await withCode('invalid_input', what, () => textOf(file)));
    if ((room -= text.length) < 0)
      throw new PerdureError(
        'invalid_input',
        `${what}: a run's files may hold ${MAX_FILE_BYTES} bytes of text in all.`,
      );
    attached.push({ mediaType: TEXT_FILE, ...(name && { name }), data: stash.keep(text.toString('base64'), 0) });
  }
  return attached;
}

async function textOf(file: Blob): Promise<string> {
  if (file.size > MAX_FILE_BYTES) throw new Error(`It is ${file.size} bytes, and the limit is ${MAX_FILE_BYTES}.`);
  const bytes = await file.bytes();
  const start = String.fromCharCode(...bytes.subarray(0, 4));
  // A zip archive, or the container of old and of password-protected Office files.
  if (start === 'PK\x03\x04' || start === '\xd0\xcf\x11\xe0') {
    const { readOfficeInThread } = await import('./reader.ts');
    return readOfficeInThread(bytes, MAX_FILE_BYTES);
  }
  const { decode } = await import('./decode.ts');
  if (!/^(\xff\xfe|\xfe\xff)/.test(start) && bytes.includes(0))
    throw new Error('It is not text, DOCX, XLSX, PPTX, PDF, PNG, JPEG, GIF or WebP.');
  return decode(bytes, { charset: charsetIn(file.type) });
}

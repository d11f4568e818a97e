import { PerdureError } from '../agents/errors.ts';
import type { Stash } from '../store/blobs.ts';
import type { Attachment } from '../workflows/events.ts';

/** What providers take. A file that they would refuse must not get into a conversation. */
const KINDS = [
  { mediaType: 'image/png', start: /^\x89PNG/, limit: 3_750_000 },
  { mediaType: 'image/jpeg', start: /^\xff\xd8\xff/, limit: 3_750_000 },
  { mediaType: 'image/gif', start: /^GIF8/, limit: 3_750_000 },
  { mediaType: 'image/webp', start: /^RIFF.{4}WEBP/s, limit: 3_750_000 },
  { mediaType: 'application/pdf', start: /^%PDF-/, limit: 20_000_000 },
];

/** Goes by the content, since a provider refuses a file that is not what its type says. */
export async function attach(file: Blob, stash: Stash): Promise<Attachment> {
  const name = file instanceof File ? file.name : undefined;
  const what = name ? `The file "${name}"` : 'A file';
  const start = Buffer.from(await file.slice(0, 12).arrayBuffer()).toString('latin1');
  const kind = KINDS.find((known) => known.start.test(start));
  if (!kind) throw new PerdureError('invalid_input', `${what} is not a PNG, JPEG, GIF, WebP or PDF.`);
  if (file.size > kind.limit) {
    throw new PerdureError('invalid_input', `${what} is ${file.size} bytes, and the limit is ${kind.limit}.`);
  }
  const data = Buffer.from(await file.arrayBuffer()).toString('base64');
  return { mediaType: kind.mediaType, ...(name && { name }), data: stash.keep(data, 0) };
}

export function fileOf(name: string | undefined, base64: string): Blob {
  const bytes = [Buffer.from(base64, 'base64')];
  return name ? new File(bytes, name) : new Blob(bytes);
}

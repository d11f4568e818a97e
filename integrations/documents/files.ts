// Checks the images and PDFs that are attached to a run or returned by a tool, and turns other bytes into text for a
// model.
import { PerdureError } from '../../agents/errors.ts';
import type { Attachment } from '../../core/content.ts';
import type { Stash } from '../../store/blobs.ts';
import { charsetIn } from './charset.ts';

export const MAX_FILE_BYTES = 20_000_000;
/**
 * Bytes that are neither text nor a known file type are shown in base64 up to this size, which covers ids and hashes.
 */
const MAX_BASE64_BYTES = 1024;

/**
 * The file types and sizes that providers accept. A refused file in a conversation would make every later request fail.
 */
const KINDS = [
  { mediaType: 'image/png', start: /^\x89PNG/, limit: 3_750_000 },
  { mediaType: 'image/jpeg', start: /^\xff\xd8\xff/, limit: 3_750_000 },
  { mediaType: 'image/gif', start: /^GIF8[79]a/, limit: 3_750_000 },
  { mediaType: 'image/webp', start: /^RIFF.{4}WEBP/s, limit: 3_750_000 },
  { mediaType: 'application/pdf', start: /^%PDF-/, limit: MAX_FILE_BYTES },
];

/** Detects the type from the first bytes, since providers refuse a file whose declared type is wrong. */
export async function attach(file: Blob, stash: Stash): Promise<Attachment> {
  const name = file instanceof File ? file.name : undefined;
  const what = name ? `The file "${name}"` : 'A file';
  const kind = kindOf(await file.slice(0, 12).bytes());
  if (!kind) throw new PerdureError('invalid_input', `${what} is not a PNG, JPEG, GIF, WebP or PDF.`);
  if (file.size > kind.limit) {
    throw new PerdureError('invalid_input', `${what} is ${file.size} bytes, and the limit is ${kind.limit}.`);
  }
  const data = Buffer.from(await file.arrayBuffer()).toString('base64');
  return { mediaType: kind.mediaType, ...(name && { name }), data: stash.keep(data, 0) };
}

export function kindOf(bytes: Uint8Array) {
  const start = String.fromCharCode(...bytes.subarray(0, 12));
  return KINDS.find((known) => known.start.test(start));
}

/**
 * Turns bytes into a file to attach, or their text, or else a short description. `isPart` means that they were cut
 * short.
 */
export function contentOf(bytes: Uint8Array, { type = '', isPart = false } = {}): Blob | string {
  const kind = kindOf(bytes);
  if (kind && !isPart && bytes.length <= kind.limit) return new Blob([bytes]);
  if (kind) return `[${bytes.length} bytes of ${kind.mediaType}. A model takes a whole file of up to ${kind.limit}.]`;
  const text = textOf(bytes, type, isPart);
  if (text !== undefined) return text;
  const what = `${bytes.length} bytes of ${type || 'binary data'}`;
  if (bytes.length > MAX_BASE64_BYTES) return `[${what}, which cannot be shown]`;
  return `[${what}, in base64: ${Buffer.from(bytes).toString('base64')}]`;
}

/** Unlike `decode`, which reads documents, this takes bytes that may be cut short or binary, and loads no detector. */
function textOf(bytes: Uint8Array, type: string, isPart: boolean): string | undefined {
  const charset = charsetIn(type) ?? 'utf-8';
  // Spreadsheets still write CSV in the old Western encoding, and do not say so.
  for (const encoding of type.startsWith('text/') ? [charset, 'windows-1252'] : [charset]) {
    try {
      const text = new TextDecoder(encoding, { fatal: true }).decode(bytes, { stream: isPart });
      // oxlint-disable-next-line no-control-regex
      if (!/[\0-\x06\x0e-\x19]/.test(text)) return text;
    } catch {
      // It is not in this encoding.
    }
  }
  return undefined;
}

export function fileOf(name: string | undefined, base64: string): Blob {
  const bytes = [Buffer.from(base64, 'base64')];
  return name ? new File(bytes, name) : new Blob(bytes);
}

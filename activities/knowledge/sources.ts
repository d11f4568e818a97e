// Which documents a knowledge's sources hold, and their bytes.
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join, posix, resolve, sep } from 'node:path';
import { MIMEType } from 'node:util';
import type { KnowledgeSource } from '../../agents/knowledge.ts';
import { formatOf } from './formats.ts';
import type { Content } from './readers.ts';

const MAX_BYTES = 50_000_000;
const FETCH_MS = 60_000;
/** Hidden files, packages, and the lock files that Word keeps beside an open document. */
const SKIPPED = /^(\.|~\$|node_modules$)/;

const KNOWN = 'Markdown, text, HTML, PDF or DOCX';

/** A path stays as it was written, so that a document has one name on every machine. */
export function nameOf(source: KnowledgeSource): string {
  if ('path' in source) return posix.join(source.path.replaceAll(sep, '/'), '.');
  return 'url' in source ? source.url : source.name;
}

export async function listSource(root: string, source: KnowledgeSource): Promise<string[]> {
  const name = nameOf(source);
  if (!('path' in source) || !(await stat(resolve(root, name))).isDirectory()) return [name];
  const found: string[] = [];
  const visited = new Set<string>();

  async function walk(folder: string): Promise<void> {
    const place = await realpath(resolve(root, folder));
    if (visited.has(place)) return;
    visited.add(place);
    for (const entry of await readdir(place, { withFileTypes: true })) {
      if (SKIPPED.test(entry.name)) continue;
      const target = entry.isSymbolicLink() ? await stat(join(place, entry.name)).catch(() => entry) : entry;
      if (target.isDirectory()) await walk(posix.join(folder, entry.name));
      else if (formatOf(entry.name)) found.push(posix.join(folder, entry.name));
    }
  }
  await walk(name);
  return found.sort();
}

export async function contentOf(
  root: string,
  source: KnowledgeSource,
  name: string,
  signal: AbortSignal,
): Promise<Content> {
  if ('text' in source)
    return { bytes: new TextEncoder().encode(source.text), format: 'markdown', title: source.title };
  if ('url' in source)
    return download(source.url, source.headers, AbortSignal.any([signal, AbortSignal.timeout(FETCH_MS)]));
  const file = resolve(root, name);
  const format = formatOf(name);
  const stats = await stat(file);
  if (!format || !stats.isFile()) throw new Error(`It is not a file of ${KNOWN}.`);
  checkSize(stats.size);
  return { bytes: await readFile(file), format };
}

async function download(
  url: string,
  headers: Record<string, string> | undefined,
  signal: AbortSignal,
): Promise<Content> {
  const response = await fetch(url, { headers, signal }).catch((error: Error) => Promise.reject(error.cause ?? error));
  const type = new MIMEType(response.headers.get('content-type') ?? 'application/octet-stream');
  const format = formatOf(new URL(response.url).pathname, type.essence);
  if (!response.ok || !format) {
    await response.body?.cancel();
    throw new Error(response.ok ? `It is ${type.essence}, not ${KNOWN}.` : `The server answered ${response.status}.`);
  }
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const part of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    checkSize((size += part.length));
    parts.push(part);
  }
  return { bytes: Buffer.concat(parts), format, charset: type.params.get('charset') ?? undefined };
}

function checkSize(bytes: number): void {
  if (bytes > MAX_BYTES) throw new Error(`It is larger than the limit of ${MAX_BYTES / 1e6} MB.`);
}

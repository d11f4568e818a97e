// A prompt file's id is its path in the prompts folder, with forward slashes and no extension.
import { readFileSync, realpathSync } from 'node:fs';
import { isAbsolute, join, posix, relative, sep } from 'node:path';
import { isSkipped } from '../../util/paths.ts';

export const EXTENSION = '.promptl';

function isId(id: string): boolean {
  return !/[\\\p{Cc}]/u.test(id) && id.split('/').every((name) => name !== '' && !isSkipped(name));
}

export function withoutExtension(path: string): string {
  return path.endsWith(EXTENSION) ? path.slice(0, -EXTENSION.length) : path;
}

/** The id that `path` means in the file `from`, unless it leads out of the folder. */
export function resolveId(path: string, from: string): string | undefined {
  const id = withoutExtension(posix.join(path.startsWith('/') ? '.' : posix.dirname(from), path));
  return isId(id) ? id : undefined;
}

export function idIn(folder: string, file: string): string | undefined {
  const path = relative(folder, file);
  const id = withoutExtension(path.replaceAll(sep, '/'));
  return !isAbsolute(path) && isId(id) ? id : undefined;
}

/**
 * Reads a file only if it is inside the folder, even after following symlinks: a template is code, and anyone may send
 * an id.
 */
export function readInside(folder: string, id: string): Buffer | undefined {
  if (!isId(id)) return undefined;
  try {
    const file = realpathSync.native(join(folder, id + EXTENSION));
    return file.startsWith(join(realpathSync.native(folder), sep)) ? readFileSync(file) : undefined;
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (['ENOENT', 'ENOTDIR', 'EISDIR', 'ENAMETOOLONG', 'ELOOP'].includes(code)) return undefined;
    throw error;
  }
}

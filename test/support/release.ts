// The code of the first release, for tests of an upgrade from it.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const RELEASE = 'd4bdbd4';

const repository = join(import.meta.dirname, '../..');

/**
 * A checkout of the release with today's packages, in a folder that is removed when this process exits.
 * In a file that is copied into it, `import 'perdure'` gives the release. Under `npm test` all tests share one
 * checkout, so each has to give its files names of their own.
 */
export function extractRelease(): string {
  if (process.env.TEST_RELEASE_FOLDER) return process.env.TEST_RELEASE_FOLDER;
  const folder = mkdtempSync(join(tmpdir(), 'perdure-release-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const archive = execFileSync('git', ['archive', RELEASE], { cwd: repository, maxBuffer: Infinity });
  execFileSync('tar', ['-x', '-C', folder], { input: archive });

  // Linked one by one, so that the release's workflow bundles go to a cache of its own.
  mkdirSync(join(folder, 'node_modules'));
  for (const name of readdirSync(join(repository, 'node_modules'))) {
    if (name !== '.cache') symlinkSync(join(repository, 'node_modules', name), join(folder, 'node_modules', name));
  }
  return folder;
}

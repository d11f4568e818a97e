import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';

const require = createRequire(import.meta.url);

/** Found by name, since it lies at another depth from `dist/` than from the source. */
const OWN_FILE = require.resolve('perdure/package.json');

export const manifest = require(OWN_FILE) as { version: string; dependencies: { zod: string } };

/** What a project in `root` must ask npm for to get this Perdure. The bare name is not ours on the registry. */
export function installSpec(root: string): string {
  const own = dirname(OWN_FILE);
  const installer = resolve(own, '../..');
  const file = join(installer, 'package.json');
  const isInstalled = own === join(installer, 'node_modules', 'perdure') && existsSync(file);
  const asked = isInstalled ? (require(file) as Partial<Record<string, Record<string, string>>>) : {};
  const spec = asked.dependencies?.perdure ?? asked.devDependencies?.perdure ?? `file:${own}`;
  return spec.startsWith('file:') ? `file:${relative(root, resolve(installer, spec.slice('file:'.length)))}` : spec;
}

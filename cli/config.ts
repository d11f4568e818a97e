import { existsSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { createJiti } from 'jiti';
import { type Config, defineConfig } from '../agents/config.ts';
import { messageOf, PerdureError } from '../agents/errors.ts';
import { loadEnv } from '../client/env.ts';

export const CONFIG_FILE = 'temporal.config.ts';

const OWN_SOURCE = dirname(import.meta.dirname);

export async function loadConfig(given?: string): Promise<Config> {
  const file = resolve(given ?? CONFIG_FILE);
  const folder = dirname(file);
  loadEnv(folder);
  if (!existsSync(file)) {
    if (given) throw new PerdureError('invalid_config', `There is no config file ${file}.`);
    return {};
  }
  try {
    const exports = await createJiti(file).import<{ default: Config }>(file);
    if (!Object.hasOwn(exports, 'default'))
      throw new Error('It must end in: export default defineConfig({ agents: [...] });');
    const config = defineConfig(exports.default);
    return { ...config, root: resolve(folder, config.root ?? '.') };
  } catch (error) {
    throw new PerdureError('invalid_config', explain(error, file));
  }
}

/** Names the first line of the user's own code that the error points to. */
function explain(error: unknown, file: string): string {
  const { stack = '', code } = Object(error) as { stack?: string; code?: string };
  const places = [
    ...stack.matchAll(/(?:^\s*(?:at (?:async )?)?|\()(?:file:\/\/)?((?:\/|[A-Z]:\\)[^(\n]+):(\d+):\d+\)?$/gm),
  ];
  const isTheirs = (path = '') => path === file || !(path.includes('node_modules') || path.startsWith(OWN_SOURCE));
  const [, path = file, line] = places.find((place) => isTheirs(place[1])) ?? [];

  const message = messageOf(error).replace(/\s*\n(Require stack:.*| \S[^\n]*:\d+:\d+)$/s, '');
  const fix = code?.endsWith('MODULE_NOT_FOUND') ? '. Check the name, or run npm install.' : '';
  return `${relative('.', path)}${line ? `:${line}` : ''}: ${message}${fix}`;
}

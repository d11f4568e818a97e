import { existsSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { createJiti } from 'jiti';
import { type Config, defineConfig } from '../agents/config.ts';
import { PerdureError } from '../agents/errors.ts';
import { loadEnv } from '../engine/dotenv.ts';
import { messageOf } from '../util/errors.ts';

export const CONFIG_FILE = 'temporal.config.ts';
const OWN_SOURCE = dirname(import.meta.dirname);

/**
 * Loads the config and the `.env` beside it. The config is empty if no file is given and the default one is missing.
 */
export async function loadConfig(given?: string): Promise<Config> {
  const file = resolve(given ?? CONFIG_FILE);
  const folder = dirname(file);
  loadEnv(folder);
  if (!existsSync(file)) {
    if (given) throw new PerdureError('invalid_config', `There is no config file ${file}.`);
    return {};
  }
  return loadDefault(file, 'defineConfig({ agents: [...] })', (given: Config) => {
    const config = defineConfig(given);
    return { ...config, root: resolve(folder, config.root ?? '.') };
  });
}

/** Loads a file of the user's, and gives its default export to `check`. `usage` shows what that export should be. */
export async function loadDefault<T>(file: string, usage: string, check: (given: T) => T): Promise<T> {
  try {
    const exports = await createJiti(file, { tsconfigPaths: true }).import<{ default: T }>(file);
    if (!Object.hasOwn(exports, 'default')) throw new Error(`It must end in: export default ${usage};`);
    return check(exports.default);
  } catch (error) {
    throw new PerdureError('invalid_config', locate(error, file));
  }
}

/** The error's message, after the first place in its stack that is in the user's own code, or else after `file`. */
function locate(error: unknown, file: string): string {
  const { stack = '', code } = Object(error) as { stack?: string; code?: string };
  const places = [
    ...stack.matchAll(/(?:^\s*(?:at (?:async )?)?|\()(?:file:\/\/)?((?:\/|[A-Z]:\\)[^(\n]+):(\d+):\d+\)?$/gm),
  ];
  const isUserCode = (path = '') => path === file || !(path.includes('node_modules') || path.startsWith(OWN_SOURCE));
  const [, path = file, line] = places.find((place) => isUserCode(place[1])) ?? [];

  const message = messageOf(error).replace(/\s*\n(Require stack:.*| \S[^\n]*:\d+:\d+)$/s, '');
  const fix = code?.endsWith('MODULE_NOT_FOUND') ? '. Check the name, or run npm install.' : '';
  return `${relative('.', path)}${line ? `:${line}` : ''}: ${message}${fix}`;
}

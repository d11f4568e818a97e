import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { createJiti } from 'jiti';
import { type Config, defineConfig } from '../agents/config.ts';
import { blame, PerdureError } from '../agents/errors.ts';
import { loadEnv } from '../client/env.ts';

export const CONFIG_FILE = 'temporal.config.ts';

export async function loadConfig(given?: string): Promise<Config> {
  const file = resolve(given ?? CONFIG_FILE);
  const folder = dirname(file);
  loadEnv(folder);
  if (!existsSync(file)) {
    if (given) throw new PerdureError('invalid_config', `There is no config file ${file}.`);
    return {};
  }
  const config = await blame('invalid_config', file, async () =>
    defineConfig(await createJiti(file).import<Config>(file, { default: true })),
  );
  return { ...config, root: resolve(folder, config.root ?? '.') };
}

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';

/** Sets what `.env` in the folder has and the environment lacks. */
export function loadEnv(folder: string): void {
  const file = join(folder, '.env');
  if (!existsSync(file)) return;
  for (const [name, value] of Object.entries(parseEnv(new TextDecoder().decode(readFileSync(file))))) {
    process.env[name] ??= value;
  }
}

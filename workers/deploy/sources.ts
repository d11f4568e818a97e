// The files of a project that belong in its image.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { MIN_SECRET } from '../../activities/secrets.ts';
import { PerdureError } from '../../agents/errors.ts';

/** Marks a folder as a build, and holds its id. */
export const MANIFEST = 'perdure-build.json';

/** Hidden files, dependencies, keys and databases. */
const PRIVATE = /^\.|^node_modules$|\.(env|pem|key|p12|pfx|db|sqlite3?)(-live)?(-wal|-shm)?$|\.run\.json$/i;
const SECRET_NAME = /(KEY|KEYS|TOKEN|SECRET|PASSWORD)$/;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----\s*(\\n)?[\w+/]{20}/;

/** Paths from `root`, with forward slashes. A link is left out, since it may lead anywhere. */
export function sourcesOf(root: string, excluded: string[]): string[] {
  const walk = (folder: string): string[] =>
    readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
      const path = `${folder}${entry.name}`;
      if (PRIVATE.test(entry.name) || excluded.includes(join(root, path))) return [];
      if (entry.isDirectory()) return existsSync(join(root, path, MANIFEST)) ? [] : walk(`${path}/`);
      return entry.isFile() ? path : [];
    });
  const paths = walk('');
  const git = spawnSync('git', ['check-ignore', '-z', '--stdin'], {
    cwd: root,
    input: paths.join('\0'),
    maxBuffer: 2 ** 30,
  });
  const ignored = new Set(git.stdout?.toString().split('\0'));
  return paths.filter((path) => !ignored.has(path));
}

/** Whoever can pull an image can read it. The environment has what `.env` holds by now. */
export function refuseSecrets(files: Map<string, Buffer>): void {
  const secrets = Object.entries(process.env).flatMap(([name, value = '']) => {
    const held = SECRET_NAME.test(name) ? value.split(/\s*,\s*/) : [URL.parse(value)?.password ?? ''];
    return held.filter((secret) => secret.length >= MIN_SECRET).map((secret) => ({ name, secret }));
  });
  for (const [path, content] of files) {
    const leaked = secrets.find(({ secret }) => content.includes(secret));
    const what = leaked
      ? `the value of ${leaked.name}`
      : PRIVATE_KEY.test(content.toString('latin1')) && 'a private key';
    if (!what) continue;
    const fix = 'Read it from the environment instead, or have git ignore the file.';
    throw new PerdureError('invalid_config', `${path} holds ${what}, which must not get into an image. ${fix}`);
  }
}

// Records what the release stores, as the fixtures of upgrade.test.ts. Run it only to add a scene: a recording that
// no longer opens is a fault in today's code. Temporal writes the host's name all over its file, so give it another:
//
//   node scripts/setup.mjs --for-tests unshare --uts sh -c 'hostname recorder && node test/upgrade/record.ts'
//
// The runs in flight pass their time limit a quarter of an hour later. Until then the test proves less.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { homedir, hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { extractRelease } from '../support/release.ts';
import { emptyPlace, save, VARIANTS } from './fixtures.ts';

assert.equal(hostname(), 'recorder', 'Run this as the top of the file says.');
const PATHS = [`${tmpdir()}/`, `${homedir()}/`, join(import.meta.dirname, '../..'), 'node_modules'];
/** These hold the server's ports and the path of its file. The next server writes its own. */
const FORGET_SERVER = 'delete from cluster_membership; delete from cluster_metadata_info';

const release = extractRelease();
cpSync(import.meta.dirname, join(release, 'test/upgrade'), { recursive: true });

for (const variant of process.argv.length > 2 ? process.argv.slice(2) : VARIANTS) {
  const place = await emptyPlace(variant);
  execFileSync(process.execPath, ['test/upgrade/scenes.ts', JSON.stringify(place)], { cwd: release, stdio: 'inherit' });
  const written = (name) => readFileSync(join(place.root, name));

  // The histories are here in clear, so that an encrypted one is checked too.
  checkForPaths('A history', written('histories.json'));
  keep(`${variant}/seen.json`, written('seen.json'));
  keep(`${variant}/temporal.db`, compacted(join(place.root, 'temporal.db'), FORGET_SERVER));
  if (variant.startsWith('postgres')) keep(`${variant}/store.sql`, dumped(place.store));
  else keep(`${variant}/store.db`, compacted(place.store));
  if (variant === 'sqlite') keep('exported.run.json', written('exported.json'));
}

function keep(name, content) {
  checkForPaths(name, content);
  save(name, content);
  console.log(`Recorded ${name}`);
}

function checkForPaths(name, content) {
  for (const path of PATHS) {
    const at = content.indexOf(path);
    assert.equal(at, -1, `${name} holds a path of this machine: ${content.slice(at, at + 200)}`);
  }
}

/** One file, with its write-ahead log taken in and no deleted rows. */
function compacted(file, cleanUp = '') {
  // Temporal's schema has strings in double quotes.
  const database = new DatabaseSync(file, { enableDoubleQuotedStringLiterals: true });
  database.exec(`${cleanUp}; vacuum`);
  database.close();
  return readFileSync(file);
}

/** Plain statements: no comments, no commands for psql, and no setting that older servers lack. */
function dumped(url) {
  const options = { encoding: 'utf8', maxBuffer: Infinity };
  const dump = execFileSync('pg_dump', ['--inserts', '--no-owner', '--no-privileges', url], options);
  return dump.replaceAll(/^(--|\\|SET transaction_timeout).*\n/gm, '');
}

// Usage: node scripts/setup.mjs [--for-tests | --with-postgres] COMMAND...
// Installs what the checkout lacks, then runs the command. Plain JavaScript, because it must start on an old Node.
import { spawn, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const isWindows = process.platform === 'win32';
const forTests = process.argv[2] === '--for-tests';
const withPostgres = forTests || process.argv[2] === '--with-postgres';
const [command, ...args] = process.argv.slice(withPostgres ? 3 : 2);

const node = {
  packages: ['nodejs=24'],
  advice: 'Node 22.19 or newer: https://nodejs.org/en/download',
  present: () => {
    const [major, minor] = (outputOf('node', '-p', 'process.versions.node') ?? '').split('.').map(Number);
    return major > 23 || (major === 22 && minor >= 19) || (major === 23 && minor >= 6);
  },
};
const temporal = {
  packages: ['temporalio-cli'],
  advice: 'the Temporal CLI: `brew install temporal`, or see https://docs.temporal.io/cli#install',
  present: () => which('temporal'),
};
const postgres = {
  packages: ['postgresql', 'pgvector'],
  advice: 'Postgres with pgvector, with `postgres` and `initdb` on PATH: `brew install postgresql pgvector`',
  present() {
    const server = which('postgres');
    const share = server && outputOf(join(dirname(realpathSync(server)), 'pg_config'), '--sharedir');
    return share && existsSync(join(share, 'extension/vector.control'));
  },
};
const llama = {
  packages: ['llama.cpp=*=cpu*'],
  advice: 'llama.cpp, with `llama-server` on PATH: `brew install llama.cpp`',
  present: () => which('llama-server'),
};

provide([node, temporal], join(root, '.tools'));
if (withPostgres) provide([postgres], postgresPrefix());
if (forTests) {
  provide([llama], join(root, '.tools/llama'));
  provideChromium();
}
providePackages();
if (command) handOver();

/** Uses what is on PATH, else what an earlier run put in `prefix`, else installs it there from conda-forge. */
function provide(programs, prefix) {
  if (programs.every((program) => program.present())) return;
  for (const folder of isWindows ? ['', 'Library/bin', 'bin'] : ['bin']) prependPath(join(prefix, folder));
  const missing = programs.filter((program) => !program.present());
  if (missing.length === 0) return;
  if (!which('micromamba')) {
    const list = missing.map((program) => `  - ${program.advice}\n`).join('');
    fail(
      `please install\n${list}or install micromamba (https://mamba.readthedocs.io), and this command does the rest.`,
    );
  }
  const packages = missing.flatMap((program) => program.packages);
  const verb = existsSync(join(prefix, 'conda-meta')) ? 'install' : 'create';
  say(`installing ${packages.join(', ')} from conda-forge into ${prefix}`);
  run('micromamba', verb, '-qy', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages);
}

/** A prefix of its own, so that its libraries need not agree with Node's. */
function postgresPrefix() {
  // Root's tests run Postgres as nobody, who cannot reach a checkout in a private folder such as /root.
  const isOutOfReach = process.getuid?.() === 0 && spawnSync('test', ['-x', root], { uid: 65534, gid: 65534 }).status;
  return isOutOfReach ? '/opt/perdure-postgres' : join(root, '.tools/postgres');
}

function provideChromium() {
  if (['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'].some(which)) return;
  if (process.getuid?.() !== 0 || !which('apt-get')) {
    fail('the browser tests need `chromium` on PATH: `sudo apt-get install chromium` or `brew install chromium`');
  }
  say('installing chromium with apt-get');
  process.env.DEBIAN_FRONTEND = 'noninteractive';
  run('apt-get', 'update', '-qq');
  run('apt-get', 'install', '-qqy', '--no-install-recommends', 'chromium-headless-shell');
}

function providePackages() {
  prependPath(join(root, 'node_modules/.bin'));
  const installed = packagesIn('node_modules/.package-lock.json');
  const current = Object.entries(packagesIn('package-lock.json')).every(
    ([path, { version, optional }]) =>
      path === '' || (installed[path] ? installed[path].version === version : optional),
  );
  if (current) return;
  say('installing packages');
  // No dependency needs its install script, and the checkout runs without our own build.
  run('npm', 'install', '--no-save', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
}

function packagesIn(lockfile) {
  const file = join(root, lockfile);
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')).packages : {};
}

/** Runs the command and ends the way it ends. */
function handOver() {
  const child = spawn(...commandLine(command, args), { stdio: 'inherit' });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    // A terminal sends Ctrl-C to the command as well, and a second one would mean "stop at once".
    process.on(signal, () => (signal === 'SIGINT' && process.stdin.isTTY) || child.kill(signal));
  }
  child.on('error', (error) => fail(`cannot run ${command}: ${error.message}`));
  child.on('exit', (code, signal) => {
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
    process.exitCode = code ?? 1;
  });
}

function which(name) {
  return process.env.PATH.split(delimiter)
    .map((folder) => join(folder, isWindows ? `${name}.exe` : name))
    .find((file) => existsSync(file));
}

/** On Windows, npm and the commands of packages are `.cmd` scripts, which only `cmd.exe` can start. */
function commandLine(program, words) {
  return isWindows && !which(program) ? ['cmd.exe', ['/d', '/c', program, ...words]] : [program, words];
}

function prependPath(folder) {
  process.env.PATH = folder + delimiter + process.env.PATH;
}

function outputOf(program, ...words) {
  return spawnSync(program, words, { encoding: 'utf8' }).stdout?.trim();
}

/** Runs an installer with all its output on stderr, since stdout belongs to the command. */
function run(program, ...words) {
  const { status } = spawnSync(...commandLine(program, words), { cwd: root, stdio: ['ignore', 2, 2] });
  if (status !== 0) fail(`this failed: ${program} ${words.join(' ')}`);
}

function say(message) {
  console.error(`setup: ${message}`);
}

function fail(message) {
  say(message);
  process.exit(1);
}

// The package as `npm pack` makes it, installed from the registry without its optional packages, in users' bundlers.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { launch, ROOT } from './support/cli.ts';
import { temporalServer, unique } from './support/engine.ts';
import { api, KEY, parrot } from './support/http.ts';
import { folderOf } from './support/resources.ts';

const NEXT = ['next@16.5.3', 'react@19', 'react-dom@19', 'typescript@5', '@types/node@24', '@types/react@19'];

const APP = {
  'package.json': '{ "name": "app", "private": true }',
  'tsconfig.json': JSON.stringify({
    compilerOptions: {
      strict: true,
      skipLibCheck: true,
      moduleResolution: 'bundler',
      module: 'esnext',
      paths: { '@/*': ['./*'] },
    },
  }),
  'lib/greeting.ts': "export const greeting: string = 'Hello from Next';",
  'temporal.config.ts': `import { agent, defineConfig } from 'perdure';
    import { scriptedModel } from 'perdure/testing';
    import { greeting } from '@/lib/greeting';
    export default defineConfig({
      agents: [agent({ id: 'greeter', model: scriptedModel(() => greeting) })],
      origins: ['https://listed.example'],
    });`,
  'app/inside/route.ts': `import { startWorker } from 'perdure';
    import config from '@/temporal.config';
    export async function POST() {
      const { client } = await startWorker({ ...config, taskQueue: 'inside' });
      const run = await client.start('greeter', { input: 'Hi' });
      return Response.json(await run.result().finally(() => client.close()));
    }`,
};

describe('the packed package', function () {
  this.timeout(1_200_000);
  let cwd;

  before(async () => {
    cwd = mkdtempSync(join(tmpdir(), 'perdure-app-'));
    const npm = (folder, ...words) => promisify(execFile)('npm', words, { cwd: folder });
    await npm(ROOT, 'pack', '--silent', '--ignore-scripts=false', '--pack-destination', cwd);
    const [tarball] = readdirSync(cwd);
    cpSync(join(ROOT, 'examples/next'), cwd, { recursive: true });
    for (const [path, text] of Object.entries(APP)) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), text);
    }
    await npm(cwd, 'install', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund', tarball, ...NEXT);
    for (const name of ['pg', 'mammoth', '@opentelemetry/sdk-trace'])
      assert.ok(!existsSync(join(cwd, 'node_modules', name)));
  });
  after(() => rmSync(cwd, { recursive: true, force: true, maxRetries: 5 }));

  /** Bundles the program into a folder with no node_modules, and returns a function that runs it there. */
  async function bundle(format, contents) {
    const folder = folderOf({});
    const outfile = join(folder, format === 'esm' ? 'out.mjs' : 'out.cjs');
    // An ESM bundle needs this line for Temporal's client, which is CommonJS. The remote client must do without.
    const js = "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);";
    const banner = format === 'esm' && !contents.includes('apiKey') ? { js } : {};
    const stdin = { contents, resolveDir: cwd };
    await build({ stdin, outfile, format, banner, bundle: true, platform: 'node', logLevel: 'error' });
    return (env) => launch(process.execPath, [outfile], { cwd: folder, env });
  }

  for (const format of ['esm', 'cjs']) {
    it(`has a client that runs from an esbuild bundle, as ${format}`, async () => {
      const agent = parrot();
      const { url } = await api(agent);
      const program = (target, work) =>
        `import { connect } from 'perdure/client';
        connect(${JSON.stringify(target)}).then(async (client) => { ${work}; await client.close(); });`;
      const start = `const run = await client.start('${agent.id}', { input: 'Hi' })`;
      const answered = `${start}; console.log((await run.result()).output)`;
      const runRemote = await bundle(format, program({ url, apiKey: KEY }, answered));
      const remote = await runRemote({});
      assert.equal(remote.stdout, 'Heard Hi\n', remote.stderr);

      const env = { TEMPORAL_ADDRESS: (await temporalServer()).address };
      const queued = `${start}; console.log((await run.status()).state); await run.delete({ force: true })`;
      const runDirect = await bundle(format, program({ taskQueue: unique() }, queued));
      const direct = await runDirect(env);
      assert.equal(direct.stdout, 'queued\n', direct.stderr);
      assert.match((await runDirect({})).stderr, /--external:perdure|TEMPORAL_ADDRESS/);
    });
  }

  it('runs in a built Next.js app', async () => {
    const options = { cwd, env: { NEXT_TELEMETRY_DISABLED: '1', PERDURE_API_KEY: KEY } };
    const start = (bin, ...words) => launch(process.execPath, [join(cwd, 'node_modules/.bin', bin), ...words], options);
    const built = await start('next', 'build');
    assert.equal(built.code, 0, built.stdout + built.stderr);
    const [url] = await start('next', 'start', '-H', '127.0.0.1', '-p', '0').said(
      /http:\/\/127\.0\.0\.1:\d+(?=[^]*Ready)/,
    );
    void start('perdure', 'worker');

    const headers = (origin) => ({ authorization: `Bearer ${KEY}`, origin });
    const run = (origin) =>
      fetch(`${url}/perdure/agents/greeter/run`, { method: 'POST', body: '"Hi"', headers: headers(origin) });
    for (const origin of [url, 'https://listed.example'])
      assert.match(await (await run(origin)).text(), /Hello from Next/);
    assert.equal((await run('https://other.example')).status, 403);
    assert.equal((await run(url.replace('127.0.0.1', 'localhost'))).status, 403);
    assert.match(await (await fetch(`${url}/perdure`)).text(), /<title>Perdure/);
    assert.match(await (await fetch(`${url}/inside`, { method: 'POST' })).text(), /Hello from Next/);
  });
});

import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, globSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify, stripVTControlCharacters } from 'node:util';
import { PerdureError } from '../agents/errors.ts';
import { messageOf } from '../util/errors.ts';

/** `dist/` in the published package, the repository in a checkout. */
const root = fileURLToPath(new URL('..', import.meta.url));
const bundler = join(root, 'scripts/bundle-workflows.mjs');

/**
 * The `encrypted` bundle puts failures' messages in payloads, where the codec encrypts them. Both replay the same
 * histories.
 */
type Variant = 'bundle' | 'encrypted';

const built: Partial<Record<Variant, Promise<string>>> = {};

/** The workflow code for a worker: prebuilt in the published package, built on first use in a checkout. */
export async function workflowBundle(variant: Variant = 'bundle'): Promise<{ codePath: string }> {
  if (extname(import.meta.url) !== '.ts') return { codePath: join(root, `workflow-${variant}.js`) };
  return { codePath: await (built[variant] ??= buildFromSource(variant)) };
}

/** The workflow code with the user's workflow interceptors. Only Temporal's bundler can add those. */
export async function bundleWith(modules: string[], failureConverterPath?: string) {
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const errors: string[] = [];
  try {
    return await bundleWorkflowCode({
      workflowsPath: join(root, `workflows/index${extname(import.meta.url)}`),
      workflowInterceptorModules: modules,
      failureConverterPath,
      logger: new DefaultLogger('ERROR', ({ message }) => errors.push(stripVTControlCharacters(message))),
    });
  } catch (error) {
    const cause = errors.find((line) => /error:|not found/i.test(line)) ?? messageOf(error);
    throw new PerdureError('invalid_config', `temporal.interceptors.workflowModules cannot be bundled. ${cause}`);
  }
}

async function buildFromSource(variant: Variant): Promise<string> {
  const codePath = join(root, 'node_modules/.cache/perdure', `workflow-${variant}-${sourceHash()}.js`);
  // In a child process, since webpack would stay in the worker's memory for good.
  if (!existsSync(codePath)) await promisify(execFile)(process.execPath, [bundler, codePath, variant]);
  return codePath;
}

function sourceHash(): string {
  const sources = globSync('{util,core,workflows}/**/*.ts', { cwd: root }).map((name) => join(root, name));
  const hash = createHash('sha256');
  for (const file of [...sources.sort(), bundler, join(root, 'node_modules/@temporalio/workflow/package.json')]) {
    hash.update(file).update(readFileSync(file));
  }
  return hash.digest('hex').slice(0, 16);
}

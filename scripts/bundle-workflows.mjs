// Usage: node scripts/bundle-workflows.mjs OUTFILE [encrypted]
// Bundles workflows/ for the worker's sandbox, so that no worker has to load webpack.
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

// Temporal's bundler reads `fs.F_OK`, which Node warns of.
process.noDeprecation = true;

const [outfile, variant] = process.argv.slice(2);
const root = fileURLToPath(new URL('..', import.meta.url));

const { code } = await bundleWorkflowCode({
  workflowsPath: `${root}workflows/index.ts`,
  // The workflows keep no state in modules, so all runs can share one copy of them.
  preloadModules: [`${root}workflows/index.ts`],
  failureConverterPath: variant === 'encrypted' ? `${root}client/encryption/failures.ts` : undefined,
  logger: new DefaultLogger('ERROR'),
  // Stack traces need the inline map's positions, but neither the source text nor the builder's absolute paths.
  webpackConfigHook: (config) => ({
    ...config,
    context: root,
    devtool: 'inline-nosources-source-map',
    output: { ...config.output, devtoolModuleFilenameTemplate: '[resource-path]' },
  }),
});

// Renamed into place, so that a concurrent reader never sees half a bundle.
const draft = `${outfile}.${process.pid}`;
mkdirSync(dirname(outfile), { recursive: true });
writeFileSync(draft, code);
renameSync(draft, outfile);

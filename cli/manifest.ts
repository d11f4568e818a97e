import { createRequire } from 'node:module';

/** Perdure's own package.json, found by name since it lies at another depth from `dist/` than from the source. */
export const manifest = createRequire(import.meta.url)('perdure/package.json') as {
  version: string;
  dependencies: { zod: string };
};

import { join } from 'node:path';
import { endTest } from './engine.ts';

// Many tests start processes, which would each compile the same modules.
process.env.NODE_COMPILE_CACHE ??= join(import.meta.dirname, '../../node_modules/.cache/node');

// The shared server and worker outlast a file, for the next that this process runs, and end with the process.
export const mochaHooks = { afterEach: endTest };

import { endTest } from './engine.ts';

// The shared server and worker outlast a file, for the next that this process runs, and end with the process.
export const mochaHooks = { afterEach: endTest };

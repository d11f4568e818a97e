import { endSuite, endTest } from './engine.ts';

export const mochaHooks = { afterEach: endTest, afterAll: endSuite };

// A latch that works across processes. The test passes the gate's path to an agent in a run's input.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterTest, tempFolder, until } from './engine.ts';

/** It is opened when the test ends, so that nothing stays blocked on it. */
export function gate() {
  const path = join(tempFolder(), 'open');
  const open = () => writeFileSync(path, '');
  afterTest(open);
  return { path, open };
}

export const opened = (path) => until(() => existsSync(path));

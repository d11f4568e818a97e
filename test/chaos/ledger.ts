// The outside world: a file that every process appends to, and that Perdure knows nothing of.
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export function ledgerIn(folder) {
  const file = join(folder, 'ledger');
  return {
    /** One write, which is in the file even if the process is killed on the next line. */
    write: (kind: 'effect' | 'approved', name) => appendFileSync(file, `${kind} ${name}\n`),
    read: () => readFileSync(file, { encoding: 'utf8', flag: 'a+' }).split('\n'),
  };
}

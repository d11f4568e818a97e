import type { Db } from '../database.ts';
import { digest } from '../hash.ts';

export async function tombstones(tx: Db): Promise<void> {
  for (const { run } of await tx.selectFrom('tombstones').select('run').execute()) {
    await tx
      .updateTable('tombstones')
      .set({ run: digest(run) })
      .where('run', '=', run)
      .execute();
  }
}

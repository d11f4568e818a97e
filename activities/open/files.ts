import type { Attachment } from '../../core/content.ts';
import { fileOf } from '../../integrations/documents/files.ts';
import { asText } from '../../util/json.ts';
import type { RunContext } from '../context.ts';

/** The files in a run's arguments, with their content from the store. */
export async function loadFiles({ worker, run }: RunContext, files?: Attachment[]): Promise<Blob[]> {
  const loaded = [];
  for (const { name, data } of files ?? [])
    loaded.push(fileOf(name, asText(await worker.store.blobs.load(run.scope, data))));
  return loaded;
}

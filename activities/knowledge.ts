// The activities that load a knowledge. Each is safe to retry, since the store records each document when it is done.
import { setImmediate } from 'node:timers/promises';
import { cancellationSignal } from '@temporalio/activity';
import type { Embedder, KnowledgeSource } from '../agents/knowledge.ts';
import { findKnowledge } from '../engine/catalog.ts';
import { redact, safeMessage } from '../engine/secrets.ts';
import type { Reader } from '../integrations/documents/reader-thread.ts';
import { inTime, withReader } from '../integrations/documents/reader.ts';
import type { Content } from '../integrations/documents/readers.ts';
import { fingerprintOf, recipeOf } from '../integrations/knowledge/definition.ts';
import { embed } from '../integrations/knowledge/embed.ts';
import { contentOf, listSource, nameOf } from '../integrations/knowledge/sources.ts';
import { chunks } from '../store/database.ts';
import { type Document, Documents } from '../store/knowledge/documents.ts';
import { LoadTasks, type Numbered, type Task } from '../store/knowledge/load-tasks.ts';
import { rebuild } from '../store/knowledge/rebuild.ts';
import { indexedText } from '../store/knowledge/words.ts';
import { digest } from '../util/hash.ts';
import { truncate } from '../util/text.ts';
import type { Thread } from '../util/thread.ts';
import type { LoadArgs, LoadReport } from '../workflows/knowledge.ts';
import { type WorkerContext, writerFor } from './context.ts';

/** Documents for one activity, and how many of them are fetched at once. */
const BATCH = 512;
const FETCHED_TOGETHER = 16;
/** Chunks that are gathered, from however many documents, before they are embedded and written. */
const GATHERED = 64;

type Load = Awaited<ReturnType<typeof openLoad>>;
type Fetched = { job: Numbered; isNew: boolean; content: Content; document: Omit<Document, 'chunks'> };
type Read = Omit<Fetched, 'content' | 'document'> & { document: Document };

const originOf = (source: KnowledgeSource) => digest(nameOf(source));

async function openLoad(worker: WorkerContext, args: LoadArgs) {
  const { sql } = worker.store;
  const tasks = new LoadTasks(sql, writerFor(worker, args.store).run);
  const knowledge = await findKnowledge(worker.catalog, args.name, args.fingerprint);
  await rebuild(sql, args.name);
  const documents = await Documents.open(sql, args.name, knowledge.embedder !== undefined);
  // Of two sources with one name, the later counts.
  const sources = new Map(knowledge.sources.map((source) => [originOf(source), source]));
  return { ...args, root: worker.root ?? '.', signal: cancellationSignal(), tasks, knowledge, documents, sources };
}

export async function planLoad(worker: WorkerContext, args: LoadArgs): Promise<string> {
  const { root, tasks, knowledge, documents, sources } = await openLoad(worker, args);
  const planned = new Map<string, Task>();
  const passedOver = new Map<string, Task>();
  const unlisted = new Set<string>();
  for (const [origin, source] of sources) {
    try {
      for (const { name, skipped } of await listSource(root, source)) {
        if (skipped) passedOver.set(digest(name), { source: name, origin, problem: skipped, skip: true });
        else planned.set(digest(name), { source: name, origin });
        if ((planned.size + passedOver.size) % 2000 === 0) await setImmediate();
      }
    } catch (error) {
      planned.set(origin, { source: nameOf(source), origin, problem: problemOf(error, source) });
      unlisted.add(origin);
    }
  }
  // Another source may name a hidden file itself.
  for (const key of planned.keys()) passedOver.delete(key);
  // A folder that cannot be listed may only be unmounted, so its documents stay.
  for await (const { key, origin } of documents.list())
    if (!planned.has(key) && !unlisted.has(origin)) planned.set(key, { remove: key });
  await tasks.plan([...passedOver.values(), ...planned.values()]);
  return fingerprintOf(knowledge);
}

export async function loadBatch(worker: WorkerContext, args: LoadArgs): Promise<boolean> {
  const load = await openLoad(worker, args);
  return withReader((reader) => loadNext(load, reader));
}

async function loadNext(load: Load, reader: Thread<Reader>): Promise<boolean> {
  const jobs = await load.tasks.next(BATCH);
  const stop = () => reader.stop();
  load.signal.addEventListener('abort', stop);
  try {
    const gathered: Read[] = [];
    for (const some of chunks(jobs, FETCHED_TOGETHER)) {
      for (const fetched of await Promise.all(some.map((job) => fetchIfChanged(load, job)))) {
        load.signal.throwIfAborted();
        const one = fetched && (await read(load, reader, fetched));
        if (one) gathered.push(one);
        if (gathered.flatMap(({ document }) => document.chunks).length >= GATHERED)
          await save(load, gathered.splice(0));
      }
    }
    await save(load, gathered);
  } catch (error) {
    // The load may end with this error, so the old versions of the documents that it has replaced are deleted now.
    if (!load.signal.aborted) await load.documents.purge();
    throw error;
  } finally {
    load.signal.removeEventListener('abort', stop);
  }
  // Removals come last, so that a file that was moved can be found under one name or the other throughout.
  for (const job of jobs) {
    if ('remove' in job.task)
      await load.documents.remove(job.task.remove).then(() => load.tasks.settle(job, 'removed'));
  }
  return jobs.length > 0;
}

export async function finishLoad(worker: WorkerContext, args: LoadArgs): Promise<LoadReport> {
  const { tasks, knowledge, documents } = await openLoad(worker, args);
  await documents.finish(args.fingerprint, recipeOf(knowledge).embedder);
  return tasks.report();
}

async function fetchIfChanged(load: Load, job: Numbered): Promise<Fetched | void> {
  const { task } = job;
  if ('remove' in task) return;
  if (task.skip) return load.tasks.settle(job, 'skipped', task.problem);
  const source = load.sources.get(task.origin);
  if (!source || task.problem) return fail(load, job, task.problem ?? 'Its source has left the definition.');
  const content = await contentOf(load.root, source, task.source, load.signal).catch((error: unknown) =>
    fail(load, job, error, source),
  );
  if (!content) return;

  const { bytes, ...reading } = content;
  const sum = Buffer.from(await crypto.subtle.digest('SHA-256', bytes as Uint8Array<ArrayBuffer>)).toString('base64');
  const about = { source: task.source, origin: task.origin, metadata: source.metadata ?? {} };
  const recipe = recipeOf(load.knowledge);
  const hash = digest(JSON.stringify([sum, reading, about, recipe]));
  const stored = await load.documents.hashOf(task.source);
  if (stored === hash && !load.recreate) return load.tasks.settle(job, 'unchanged');
  return { job, isNew: !stored, content, document: { ...about, hash, embedder: recipe.embedder } };
}

async function read(load: Load, reader: Thread<Reader>, { content, document, ...rest }: Fetched): Promise<Read | void> {
  try {
    const parsed = await inTime(reader, reader.call('readDocument', content, load.knowledge.chunk));
    return { ...rest, document: { ...document, ...parsed } };
  } catch (error) {
    return fail(load, rest.job, error);
  }
}

async function save(load: Load, gathered: Read[]): Promise<void> {
  const { knowledge, documents, tasks, signal } = load;
  if (knowledge.embedder) {
    try {
      await addVectors(knowledge.embedder, gathered, signal);
    } catch (error) {
      // Is it one passage that the server refuses, or is the server down? If a single word fails too, it is the server.
      await embed(knowledge.embedder, ['test'], signal);
      if (gathered.length === 1) return fail(load, gathered[0]!.job, error);
      for (const one of gathered) await save(load, [one]);
      return;
    }
  }
  await Promise.all(
    gathered.map(({ job, isNew, document }) =>
      documents.put(document).then(() => tasks.settle(job, isNew ? 'added' : 'updated')),
    ),
  );
}

async function addVectors(embedder: Embedder, gathered: Read[], signal: AbortSignal): Promise<void> {
  const documents = gathered.map(({ document }) => document);
  const texts = documents.flatMap(({ title, chunks }) => chunks.map((chunk) => indexedText(title, chunk)));
  const vectors = await embed(embedder, texts, signal);
  for (const [index, chunk] of documents.flatMap(({ chunks }) => chunks).entries()) chunk.vector = vectors[index];
}

/** Notes that a document failed. Its earlier version stays in the index. */
function fail({ tasks, signal }: Load, job: Numbered, error: unknown, source?: KnowledgeSource): Promise<void> {
  signal.throwIfAborted();
  return tasks.settle(job, 'failed', problemOf(error, source));
}

function problemOf(error: unknown, source?: KnowledgeSource): string {
  const headers = source && 'url' in source ? Object.values(source.headers ?? {}) : [];
  return truncate(redact(safeMessage(error), undefined, headers), 300);
}

// Calls the thread in which documents are read.
import PQueue from 'p-queue';
import { Thread } from '../../util/thread.ts';
import type { Reader } from './reader-thread.ts';

const READ_MS = 120_000;
const SPARE_MS = 10_000;

/** Each attached file is read in a thread of its own, and this bounds how many there are. */
const queue = new PQueue({ concurrency: 2 });

/** Starting a thread takes longer than reading most documents, so one is kept for a while after its work. */
let spare: { reader: Thread<Reader>; timer: NodeJS.Timeout } | undefined;

/** Gives `work` a thread that nothing else uses meanwhile, so `work` may stop it. */
export async function withReader<T>(work: (reader: Thread<Reader>) => Promise<T>): Promise<T> {
  const reader = takeSpare() ?? new Thread<Reader>('reader-thread', import.meta.url);
  try {
    return await work(reader);
  } finally {
    takeSpare()?.stop();
    spare = { reader, timer: setTimeout(() => takeSpare()?.stop(), SPARE_MS).unref() };
  }
}

function takeSpare(): Thread<Reader> | undefined {
  const taken = spare;
  spare = undefined;
  clearTimeout(taken?.timer);
  return taken?.reader;
}

/** Stops the thread if `reading` takes too long, which makes it reject. */
export function inTime<T>(reader: Thread<Reader>, reading: Promise<T>): Promise<T> {
  const timer = setTimeout(() => reader.stop(new Error(`Reading it took more than ${READ_MS / 1000} s.`)), READ_MS);
  return reading.finally(() => clearTimeout(timer));
}

export function readOfficeInThread(bytes: Uint8Array, maxLength: number): Promise<string> {
  return queue.add(() => withReader((reader) => inTime(reader, reader.call('officeText', bytes, maxLength))));
}

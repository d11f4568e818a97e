import { setTimeout as sleep } from 'node:timers/promises';
import type { Model } from '../../agents/model.ts';
import { anyOf } from '../../util/abort.ts';
import { withCredentials } from './credentials.ts';
import { classify } from './errors.ts';
import { withOptions } from './options.ts';
import { retryDelay } from './retry.ts';

const REQUEST_MS = 120_000;

/** Returns one vector for each text of `input`, in order. Retries temporary failures. */
export async function requestEmbeddings(model: Model & { dimensions?: number }, input: string[], signal?: AbortSignal) {
  const { openaiClient } = await import('./openai.ts');
  for (let attempt = 1; ; attempt++) {
    const stop = anyOf(AbortSignal.timeout(REQUEST_MS), signal);
    try {
      // The SDK's default is base64, which not every compatible server speaks.
      const body = { model: model.id, input, dimensions: model.dimensions, encoding_format: 'float' } as const;
      const { data } = await withCredentials(model, stop, (resolved) =>
        openaiClient(resolved).embeddings.create(withOptions(model, body), { signal, timeout: REQUEST_MS }),
      );
      return data.sort((a, b) => a.index - b.index).map(({ embedding }) => embedding);
    } catch (cause) {
      const error = classify(model, cause, 'retry');
      const delay = retryDelay(error, attempt, Infinity, model.attempts);
      if (delay === undefined) throw error;
      await sleep(delay, undefined, { signal });
    }
  }
}

// Calls a model through its provider's adapter, with an idle timeout and uniform errors.
import type { ModelReply, ModelRequest, ModelStream } from '../../agents/adapter.ts';
import { checkModel, type Model } from '../../agents/model.ts';
import { milliseconds } from '../../util/duration.ts';
import { withCredentials } from './credentials.ts';
import { classify, ModelError } from './errors.ts';
import { toolChoiceFor } from './options.ts';
import { contextWindow } from './prices.ts';
import { markCut, type ProviderAdapter } from './reply.ts';
import { withWorkarounds } from './workarounds.ts';

export { missingKey, modelSecrets } from './connection.ts';
export { requestEmbeddings } from './embeddings.ts';
export { ModelError } from './errors.ts';
export { contextWindow, hasPrice, usageOf, withHostedFees } from './prices.ts';

const IDLE_TIMEOUT = '5m';

/** Makes one request. Throws the signal's reason once it aborts, and a `ModelError` for every other failure. */
export async function callModel(model: Model, request: ModelRequest, stream: ModelStream): Promise<ModelReply> {
  stream.signal.throwIfAborted();
  const { adapter, idleTimeout } = await prepare(model).catch((error: unknown) => {
    throw classify(model, error, 'fail');
  });
  stream.signal.throwIfAborted();

  const { toolChoice, warning } = toolChoiceFor(model, request);
  const controller = new AbortController();
  const stopped = Promise.withResolvers<never>();
  const stop = (reason: unknown) => {
    stopped.reject(reason);
    controller.abort(reason);
  };
  const onAbort = () => stop(stream.signal.reason);
  const idle = setTimeout(() => stop(new ModelError('retry', `sent nothing for ${idleTimeout} ms`)), idleTimeout);
  stream.signal.addEventListener('abort', onAbort);
  try {
    // The race also ends the wait for a custom adapter that ignores its signal.
    const reply = await Promise.race([
      stopped.promise,
      withCredentials(model, controller.signal, (resolved) =>
        adapter({ ...resolved, toolChoice }, request, {
          signal: controller.signal,
          onActivity: () => idle.refresh(),
          onDelta(kind, text) {
            if (controller.signal.aborted) return;
            idle.refresh();
            stream.onDelta(kind, text);
          },
          onCall(call) {
            if (!controller.signal.aborted) stream.onCall?.(call);
          },
        }),
      ),
    ]);
    stream.signal.throwIfAborted();
    return markCut(warning ? { ...reply, warnings: [warning, ...(reply.warnings ?? [])] } : reply);
  } catch (error) {
    controller.abort();
    stream.signal.throwIfAborted();
    throw classify(model, error, model.provider === 'custom' ? 'fail' : 'retry');
  } finally {
    clearTimeout(idle);
    stream.signal.removeEventListener('abort', onAbort);
  }
}

/** Loads the model's SDK and the price table ahead of time, so that its first call does not wait for them. */
export async function preload(model: Model): Promise<void> {
  await Promise.all([adapterOf(model), contextWindow(model)]);
}

async function prepare(model: Model): Promise<{ adapter: ProviderAdapter; idleTimeout: number }> {
  checkModel(model);
  // A longer delay would overflow the timer and fire at once.
  const idleTimeout = Math.min(milliseconds(model.idleTimeout ?? IDLE_TIMEOUT, 'idleTimeout'), 2 ** 31 - 1);
  return { adapter: withWorkarounds(await adapterOf(model)), idleTimeout };
}

async function adapterOf({ provider, languageModel }: Model): Promise<ProviderAdapter> {
  if (languageModel) return (await import('./ai-sdk/index.ts')).callAiSdk;
  if (provider === 'openai') return (await import('./responses.ts')).callResponses;
  if (provider === 'anthropic') return (await import('./messages.ts')).callMessages;
  if (provider === 'compatible') return (await import('./chat.ts')).callChat;
  return (await import('./custom.ts')).callCustom;
}

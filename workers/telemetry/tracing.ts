// A run outlives any process, so its span cannot stay open in one. Instead, its trace and span ids are hashes of the
// run's id, which every worker can compute. The run's own span is sent when it ends.
import { AsyncLocalStorage } from 'node:async_hooks';
import { createHash, randomBytes } from 'node:crypto';
import type * as otel from '@opentelemetry/api';
import type { TracerProvider } from '@opentelemetry/sdk-trace';
import type { Middleware } from '../../activities/middleware.ts';
import type { AgentDefinition } from '../../agents/agent.ts';
import { isEnding } from '../../core/events.ts';
import { redactJson } from '../../engine/secrets.ts';
import { ModelError } from '../../integrations/models/index.ts';
import type { RunRow } from '../../store/database.ts';
import type { Watcher } from '../../store/log/index.ts';
import { sessionOf } from '../../core/session-key.ts';
import { asText, toJson } from '../../util/json.ts';
import { exchangeContent, modelAttributes, replyAttributes } from './genai.ts';
import type { OpenTelemetry } from './packages.ts';

export class Tracing implements Middleware {
  readonly #api: OpenTelemetry['api'];
  readonly #storeId: string;
  readonly #content: boolean;
  readonly #provider: TracerProvider;
  readonly #tracer: otel.Tracer;
  /** The span of the tool that is running, for the model calls that the tool makes. */
  readonly #tool = new AsyncLocalStorage<otel.Context>();
  /** The ids for the span that is being started, if it is a run's. */
  #ids: { traceId: string; spanId: string } | undefined;

  constructor({ api, sdk, resources, otlp }: OpenTelemetry, storeId: string, content: boolean) {
    const { defaultResource, detectResources, envDetector, resourceFromAttributes } = resources;
    this.#api = api;
    this.#storeId = storeId;
    this.#content = content;
    const named = resourceFromAttributes({ 'service.name': 'perdure' });
    this.#provider = new sdk.TracerProvider({
      resource: defaultResource()
        .merge(named)
        .merge(detectResources({ detectors: [envDetector] })),
      // Sampling goes by the trace's id alone, so all workers keep the same runs.
      sampler: new sdk.TraceIdRatioBasedSampler(Number(process.env.OTEL_TRACES_SAMPLER_ARG || 1)),
      spanProcessors: [new sdk.BatchSpanProcessor({ exporter: new otlp.OTLPTraceExporter() })],
      idGenerator: {
        generateTraceId: () => this.#ids!.traceId,
        generateSpanId: () => this.#ids?.spanId ?? randomBytes(8).toString('hex'),
      },
    });
    this.#tracer = this.#provider.getTracer('perdure');
  }

  close(): Promise<void> {
    return this.#provider.shutdown();
  }

  readonly watch: Watcher = (event, run) => {
    if (!isEnding(event)) return;
    const attributes = {
      ...runAttributes(run),
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.usage.input_tokens': event.usage.inputTokens,
      'gen_ai.usage.output_tokens': event.usage.outputTokens,
      'perdure.steps': event.steps,
      'perdure.cost': event.usage.cost ?? undefined,
    };
    const parent = run.parent === null ? this.#api.ROOT_CONTEXT : this.#within({ ...run, id: run.parent });
    this.#ids = this.#idsOf(run);
    const span = this.#tracer.startSpan(`invoke_agent ${run.agent}`, { attributes, startTime: run.created_at }, parent);
    this.#ids = undefined;
    if ('code' in event) this.#fail(span, event.code, event.message);
    span.end(Math.max(event.at, run.created_at));
  };

  /** A span for each request, so that retries and fallbacks show. */
  readonly model: Middleware['model'] = (call, next) => {
    const { run, agent, model, request } = call;
    const options = {
      kind: this.#api.SpanKind.CLIENT,
      attributes: { ...runAttributes(run, agent.id), ...modelAttributes(model), 'perdure.purpose': call.purpose },
    };
    const parent = this.#tool.getStore() ?? this.#within(run);
    return this.#spanning(
      `chat ${model.id}`,
      options,
      parent,
      async (span) => {
        const reply = await next(call);
        span.setAttributes(replyAttributes(reply));
        if (call.purpose !== 'guard')
          this.#quote(span, agent, () => exchangeContent(request, call.unchecked ? undefined : reply));
        return reply;
      },
      call.unchecked,
    );
  };

  readonly tool: Middleware['tool'] = (toolRun, next) => {
    const { run, agent, call } = toolRun;
    const attributes = {
      ...runAttributes(run, agent.id),
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.name': call.name,
      'gen_ai.tool.call.id': call.id,
    };
    return this.#spanning(`execute_tool ${call.name}`, { attributes }, this.#within(run), async (span, inside) => {
      const execution = await this.#tool.run(inside, next, toolRun);
      const { outcome } = execution;
      const value = toolRun.unchecked ? '[left out, since a guard has yet to check it]' : execution.value;
      span.setAttribute('perdure.tool.outcome', outcome);
      if (outcome !== 'ok') this.#fail(span, outcome, String(value));
      this.#quote(span, agent, () => ({ 'gen_ai.tool.call.arguments': call.input, 'gen_ai.tool.call.result': value }));
      return execution;
    });
  };

  /** The span is active during `work`, so the spans of an application's own instrumentation fall under it. */
  async #spanning<T>(
    name: string,
    options: otel.SpanOptions,
    parent: otel.Context,
    work: Work<T>,
    unchecked = false,
  ): Promise<T> {
    const span = this.#tracer.startSpan(name, options, parent);
    const inside = this.#api.trace.setSpan(parent, span);
    try {
      return await this.#api.context.with(inside, () => work(span, inside));
    } catch (error) {
      // Only the adapters' errors are known to have had keys taken out. They may quote a request or a reply.
      if (error instanceof ModelError) this.#fail(span, 'model_error', unchecked ? undefined : error.message);
      else this.#fail(span, error instanceof Error ? error.name : '_OTHER');
      throw error;
    } finally {
      span.end();
    }
  }

  #fail(span: otel.Span, type: string, message?: string): void {
    span.setAttribute('error.type', type);
    span.setStatus({ code: this.#api.SpanStatusCode.ERROR, ...(this.#content && { message }) });
  }

  #quote(span: otel.Span, agent: AgentDefinition, content: () => Record<string, unknown>): void {
    if (!this.#content || !span.isRecording()) return;
    for (const [name, value] of Object.entries(content())) {
      span.setAttribute(
        name,
        asText(
          redactJson(
            toJson(value, () => '[file]'),
            agent,
          ),
        ),
      );
    }
  }

  #idsOf({ id, root }: RunRow) {
    const hash = (text: string) => createHash('sha256').update(`${this.#storeId} ${text}`).digest('hex');
    return { traceId: hash(root).slice(0, 32), spanId: hash(id).slice(-16) };
  }

  #within(run: RunRow): otel.Context {
    return this.#api.trace.setSpanContext(this.#api.ROOT_CONTEXT, {
      ...this.#idsOf(run),
      traceFlags: this.#api.TraceFlags.SAMPLED,
    });
  }
}

type Work<T> = (span: otel.Span, inside: otel.Context) => Promise<T>;

function runAttributes(run: RunRow, agent = run.agent) {
  const { id, tenant } = run;
  return {
    'perdure.run.id': id,
    'gen_ai.agent.name': agent,
    'gen_ai.conversation.id': sessionOf(run),
    'perdure.tenant': tenant ?? undefined,
  };
}

import { type AgentOptions, defineAgent } from '../agents/agent.ts';
import type { Config } from '../agents/config.ts';
import { defineFlow, type FlowOptions } from '../agents/flow.ts';
import { defineKnowledge, type KnowledgeOptions } from '../agents/knowledge.ts';
import type { Infer, InferInput, Schema, Stored } from '../agents/schema.ts';
import type { AnyContext } from '../agents/tool.ts';
import type { Json, JsonObject } from '../util/json.ts';
import { type Agent, runnable, searchable, type SearchableKnowledge } from '../workers/runnable.ts';
import type { RunningWorker, StartWorkerOptions } from '../workers/worker.ts';

export * from '../agents/adapter.ts';
export type { AgentDefinition, AgentOptions, Turn, TurnContext } from '../agents/agent.ts';
export type { AiSdkTool } from '../agents/ai-sdk-tool.ts';
export { defineConfig, type Identity, type Telemetry, type TemporalSettings } from '../agents/config.ts';
export { PerdureError, QuotaError } from '../agents/errors.ts';
export { CallError } from '../agents/flow.ts';
export type { Durable, FlowContext, FlowOptions, MapOptions, StepOptions, WaitOptions } from '../agents/flow.ts';
export { type Block, block, type Guard, guard, type GuardContext, type Verdict } from '../agents/guard.ts';
export type { HostedTool } from '../agents/hosted-tools.ts';
export type { Embedder, Knowledge, KnowledgeOptions, KnowledgeSource } from '../agents/knowledge.ts';
export { aiSdk, anthropic, compatible, openai } from '../agents/model.ts';
export type {
  Adapter,
  AiSdkModel,
  Credential,
  Model,
  ModelChoice,
  ModelSettings,
  ResolvedModel,
  ToolChoice,
} from '../agents/model.ts';
export type {
  Notification,
  NotificationContext,
  NotificationData,
  NotificationHandler,
  NotificationHandlers,
  NotificationType,
} from '../agents/notifications.ts';
export type { Quota, QuotaRule, Quotas, QuotaSubject } from '../agents/quotas.ts';
export type { Infer, InferInput, JsonSchema, Schema, TypedSchema } from '../agents/schema.ts';
export { tool } from '../agents/define-tool.ts';
export { OutcomeUnknown } from '../agents/tool.ts';
export type { ApprovalRule } from '../core/approval.ts';
export type {
  AnyContext,
  Approval,
  Memory,
  Predicate,
  RunInfo,
  TemporalTarget,
  Tool,
  ToolContext,
  Toolkit,
  TypedTool,
} from '../agents/tool.ts';
export type { UserMemoryOptions } from '../agents/user-memory.ts';
export type { Checked } from '../core/definition.ts';
export type { HostedCall, Source } from '../core/content.ts';
export { webhook, type WebhookOptions } from '../agents/webhook.ts';
export type { Repair, Workaround } from '../core/repairs.ts';
export {
  type MaskOptions,
  maskPersonalData,
  type PersonalData,
  policy,
  type PolicyOptions,
} from '../integrations/guards/index.ts';
export { dataConverter, encryptionCodec } from '../engine/encryption/payloads.ts';
export { configureScript } from '../workers/script-config.ts';
export { print, type PrintOptions } from '../terminal/print.ts';
export type { Agent, Chat, RunOptions, SearchableKnowledge } from '../workers/runnable.ts';
export type * from './direct-types.ts';
export type { RunningWorker, StartWorkerOptions };

/** Defines an agent, from its options or from its instructions alone. */
export function agent<
  In extends Schema | undefined = undefined,
  Out extends Schema | undefined = undefined,
  Context extends Schema | undefined = undefined,
>(
  options:
    | string
    | (AgentOptions<Infer<In, string | JsonObject>, Infer<Context, AnyContext>> & {
        input?: In;
        output?: Out;
        context?: Context;
      }),
): Agent<
  Out extends undefined ? string : Stored<Infer<Out, Json>>,
  InferInput<In>,
  Infer<In, string | JsonObject>,
  InferInput<Context, object>,
  Infer<Context, AnyContext>
> {
  const given = typeof options === 'string' ? { instructions: options } : options;
  return runnable(defineAgent(given as AgentOptions));
}

/** Defines a flow: an async function whose steps, calls and waits survive a crash. It runs wherever an agent does. */
export function flow<
  In extends Schema | undefined = undefined,
  Out extends Schema | undefined = undefined,
  Context extends Schema | undefined = undefined,
  Result extends InferInput<Out, unknown> = InferInput<Out, unknown>,
>(
  options: FlowOptions<Infer<In, string | JsonObject>, Result, Infer<Context, AnyContext>> & {
    input?: In;
    output?: Out;
    context?: Context;
  },
): Agent<
  Out extends undefined ? Result : Stored<Infer<Out, Json>>,
  InferInput<In>,
  Infer<In, string | JsonObject>,
  InferInput<Context, object>,
  Infer<Context, AnyContext>
> {
  return runnable(defineFlow(options as FlowOptions));
}

/** Defines documents that an agent can search. */
export function knowledge(options: KnowledgeOptions): SearchableKnowledge {
  return searchable(defineKnowledge(options));
}

/** Runs the config's agents in this process, until it is stopped. */
export async function startWorker(config: Config, options?: StartWorkerOptions): Promise<RunningWorker> {
  return (await import('../workers/worker.ts')).startWorker(config, options);
}

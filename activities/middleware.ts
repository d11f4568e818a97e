// Every request to a model and every run of a tool's code passes through the worker's middleware. So a feature that
// watches, delays or replaces those needs no change to an activity.
import type { ModelReply, ModelRequest, ModelStream } from '../agents/adapter.ts';
import type { AgentDefinition } from '../agents/agent.ts';
import type { Model } from '../agents/model.ts';
import type { Tool } from '../agents/tool.ts';
import type { Call } from '../core/call-types.ts';
import type { RunRow } from '../store/database.ts';
import type { Execution } from './tool/execution.ts';

/** One request to one model. A retry and a fallback are each a call of their own. */
export type ModelCall = {
  run: RunRow;
  agent: AgentDefinition;
  /** Who asks: a step of the run, the summary of a long conversation, a tool's `ctx.generate()`, or a guard. */
  purpose: 'step' | 'compaction' | 'generate' | 'guard';
  /** A guard has yet to see the reply, so it must not be kept or sent anywhere. */
  unchecked?: boolean;
  /** The call checks work that has already been done, so it is counted against quotas but never refused by them. */
  essential?: boolean;
  model: Model;
  request: ModelRequest;
  stream: ModelStream;
};

/** One run of a tool's code, with its retries. The call has been approved and claimed, if it needed to be. */
export type ToolRun = {
  run: RunRow;
  agent: AgentDefinition;
  /** The call as the log has it. */
  call: Pick<Call, 'id' | 'name' | 'input'>;
  tool: Tool;
  /** What the tool's schema made of the call's input. */
  input: unknown;
  /** A guard has yet to see the result, so it must not be kept or sent anywhere. */
  unchecked?: boolean;
};

/** It may change what it gives to `next`, change what `next` returns, or answer without calling `next`. */
type Around<Input, Output> = (input: Input, next: (input: Input) => Promise<Output>) => Promise<Output>;

export interface Middleware {
  /** A `ModelError` that it throws is retried or fails the run, like one from the provider. */
  model?: Around<ModelCall, ModelReply>;
  /** Its result goes into the log. It must not throw: a tool's failure is the outcome `error`. */
  tool?: Around<ToolRun, Execution>;
}

/** Runs `last` inside the layers. The first layer is the outermost. */
export function through<Input, Output>(
  layers: (Around<Input, Output> | undefined)[],
  input: Input,
  last: (input: Input) => Promise<Output>,
): Promise<Output> {
  const at =
    (index: number) =>
    (given: Input): Promise<Output> =>
      index === layers.length ? last(given) : (layers[index]?.(given, at(index + 1)) ?? at(index + 1)(given));
  return at(0)(input);
}

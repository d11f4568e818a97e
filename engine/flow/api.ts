// The `f` that a flow's function gets. Each method checks its arguments and makes a `Request`.
import { z } from 'zod';
import type { AgentDefinition } from '../../agents/agent.ts';
import { tool as defineTool } from '../../agents/define-tool.ts';
import { checkOptions } from '../../agents/errors.ts';
import type { FlowContext, MapOptions, StepOptions, WaitOptions } from '../../agents/flow.ts';
import type { Schema } from '../../agents/schema.ts';
import type { RunInfo, Tool, ToolContext } from '../../agents/tool.ts';
import { milliseconds } from '../../util/duration.ts';
import { type Json, toJson } from '../../util/json.ts';
import { checkName } from '../runs/checks.ts';
import type { AgentTool } from '../toolset.ts';

/** Something that the function asks for. A rerun has to ask for the same `kind`, `name` and `input`. */
export type Request = { name: string; input: Json } & (
  | { kind: 'step' | 'tool'; tool: AgentTool }
  | { kind: 'agent'; agent: AgentDefinition | string }
  | { kind: 'sleep'; wakeAt: (now: number) => number }
  | { kind: 'ask'; schema: Schema; timeout?: number }
  | { kind: 'waitFor'; timeout?: number }
);

export interface Runner {
  request(request: Request): Promise<unknown>;
  map(items: unknown[], each: Each, options: Required<MapOptions>): Promise<unknown[]>;
}

export type Each = (item: unknown, index: number) => unknown;

const TEXT = z.string();
/** A step has no arguments, so an approver has none to edit. */
const NO_ARGUMENTS = z.strictObject({});

export function apiOf(runner: Runner, { run: _, ...info }: RunInfo): FlowContext {
  const api = {
    ...info,
    async call(target: AgentDefinition | Tool | string, given: unknown = {}) {
      // Copied now, since the function may change the value before the call is logged.
      const input = toJson(given);
      if (typeof target === 'string') return runner.request({ kind: 'agent', name: target, input, agent: target });
      if (typeof target !== 'object' || target === null)
        throw new TypeError('f.call takes an agent, a flow or a tool.');
      if ('id' in target) return runner.request({ kind: 'agent', name: target.id, input, agent: target });
      const tool = defineTool(target as Tool<never> & { input: never });
      if (tool.waitFor?.length)
        throw new TypeError(`A flow cannot call "${tool.name}", which has waitFor. Use f.waitFor.`);
      return runner.request({ kind: 'tool', name: tool.name, input, tool });
    },
    async step(name: string, run: (context: ToolContext) => unknown, options: StepOptions = {}) {
      checkName("A step's name", name);
      if (typeof run !== 'function') throw new TypeError(`The step "${name}" needs a function.`);
      checkOptions(`The step "${name}"`, options, 'approval readOnly idempotent retries timeout');
      const tool = defineTool({ ...options, name, input: NO_ARGUMENTS, run: (_, context) => run(context) });
      return runner.request({ kind: 'step', name, input: {}, tool: { ...tool, exact: true } });
    },
    async map(items: Iterable<unknown>, each: Each, options: MapOptions = {}) {
      checkOptions('f.map', options, 'concurrency name');
      const { concurrency = 10, name = 'map' } = options;
      checkName("A map's name", name);
      if (!(concurrency >= 1)) throw new TypeError('f.map needs a concurrency of at least 1.');
      return runner.map([...items], each, { concurrency, name });
    },
    async sleep(duration: unknown) {
      if (duration instanceof Date) {
        const input = { until: duration.toISOString() };
        return runner.request({ kind: 'sleep', name: 'sleep', input, wakeAt: () => Date.parse(input.until) });
      }
      // A time that was worked out, such as what is left until a deadline, may have passed.
      const length = typeof duration === 'number' && duration <= 0 ? 0 : milliseconds(duration, 'f.sleep');
      return runner.request({ kind: 'sleep', name: 'sleep', input: { ms: length }, wakeAt: (now) => now + length });
    },
    async ask(question: string, schema: Schema = TEXT, options: WaitOptions = {}) {
      if (typeof question !== 'string' || !question.trim()) throw new TypeError('f.ask needs a question.');
      return runner.request({ kind: 'ask', name: 'ask', input: { question }, schema, ...waitOf('f.ask', options) });
    },
    async waitFor(key: string, options: WaitOptions = {}) {
      checkName('The key of f.waitFor', key);
      return runner.request({ kind: 'waitFor', name: key, input: {}, ...waitOf('f.waitFor', options) });
    },
  };
  return api as FlowContext;
}

function waitOf(what: string, options: WaitOptions): { timeout?: number } {
  checkOptions(what, options, 'timeout');
  return options.timeout === undefined ? {} : { timeout: milliseconds(options.timeout, `The timeout of ${what}`) };
}

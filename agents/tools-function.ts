// What an agent needs when its `tools` is a function of the run. activities/resolve.ts calls the function.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Pool } from '../util/pool.ts';
import type { AiSdkTool } from './ai-sdk-tool.ts';
import { isToolkit, type RunInfo, type Tool, type Toolkit } from './tool.ts';

export type ToolsFunction = (run: RunInfo) => (Tool | Toolkit | AiSdkTool)[] | Promise<(Tool | Toolkit | AiSdkTool)[]>;

/**
 * Holds a `tools` function's place in the agent's list of tools. To code that has no run, it is a toolkit whose tools
 * are not known in advance.
 */
export function placeholderFor(forRun: ToolsFunction): Toolkit & { forRun: ToolsFunction } {
  return { name: 'tools', tools: async () => [], forRun };
}

export function isPlaceholder(item: Tool | Toolkit): item is ReturnType<typeof placeholderFor> {
  return isToolkit(item) && 'forRun' in item;
}

/** What a toolkit that is made inside a `tools` function needs, to keep one connection over many calls of it. */
export interface ToolsScope {
  pool: Pool;
  tenant: string | undefined;
  /** Gives a name for the next toolkit that the function makes. It is the same at each step, and in no other run. */
  nextName(): string;
  /** From now on, these values are redacted in every run of this process. */
  noteSecrets(secrets: string[]): void;
}

// A global, because the CLI and a project's config may each load their own copy of this package.
const SCOPE = Symbol.for('perdure.tools-scope');
const globals = globalThis as { [SCOPE]?: AsyncLocalStorage<ToolsScope> };

/** Has a value while a `tools` function runs. */
export const toolsScope = (globals[SCOPE] ??= new AsyncLocalStorage<ToolsScope>());

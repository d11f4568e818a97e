// What an eval lets its tools do. Only the process that runs the eval knows this, so on any other worker no tool with an
// effect runs for an eval's run.
import type { Tool } from './tool.ts';

/** Gives a tool's result in an eval. It is called like the tool's own `run`. */
export type StandIn = NonNullable<Tool['run']>;

/** By the name that the model calls a tool by. The name `onStep` stands for that hook. */
export type StandIns = ReadonlyMap<string, StandIn | 'real'>;

// A global symbol, because the CLI and a project's config may each load their own copy of this package.
const WITHIN_RUN = Symbol.for('perdure.withinRun');

/** Marks a built-in tool that reads and changes only its own run. An eval always runs it, and never replays it. */
export function withinRun<Input>(tool: Tool<Input>): Tool<Input> {
  // On the function, so that a copy of the tool with another `run` loses the mark.
  // oxlint-disable-next-line typescript/unbound-method
  Object.assign(tool.run!, { [WITHIN_RUN]: true });
  return tool;
}

// oxlint-disable-next-line typescript/unbound-method
export const isWithinRun = ({ run }: Tool) => run !== undefined && WITHIN_RUN in run;

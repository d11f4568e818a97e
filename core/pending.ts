// What a run waits for, and how a subagent tells its parent.
import type { Json } from '../util/json.ts';
import type { Rule } from './approval.ts';
import type { Attachment } from './content.ts';
import type { Usage } from './usage.ts';

/** Something that a run waits for: an approval, the answer to a question, or a memory key. */
export type Pending = Omit<Rule, 'reason'> & {
  /**
   * Pass it to `approve`, `reject` or `respond`. It is the call's id, unless this is a second request about that call.
   */
  id: string;
  /** The call's id, where that is not `id`. */
  call?: string;
  /** An `approval` ends with `approve` or `reject`, a `response` with `respond`, and `memory` with `provide`. */
  kind: 'approval' | 'response' | 'memory';
  /** The tool's name, or the agent's id if the whole run needs approval. */
  tool: string;
  /** The call's arguments, or the run's input if the whole run needs approval. */
  input: Json;
  /** What the tool or the agent will get, where that differs from `input`. */
  parsed?: Json;
  /** If the whole run needs approval, the files of its input. */
  files?: Attachment[];
  /** If the whole run needs approval, the messages sent to it that it will read once approved. */
  messages?: Json[];
  /** The id of the run that waits, which may be a subagent's. */
  run: string;
  /** The ids of the agents from the top-level run down to the run that waits. */
  path: string[];
  /** For `memory`, the keys that are missing. */
  keys?: string[];
  /** Set if a flow waits. A `response` is then an `f.ask`, and `memory` is an `f.waitFor`. */
  flow?: boolean;
  /** In a flow, the JSON Schema of the answer, or of an edited input. */
  schema?: Json;
  /** Why a person is asked: the approval rule's reason, a doubt, or a change to the input. */
  reason?: string;
  /** When the wait expires, in milliseconds since 1970. Set only with `limits.wait` or a flow's `timeout`. */
  deadline?: number;
};

export function callIdOf({ id, call = id }: Pending): string {
  return call;
}

/** What a subagent signals to its parent when its waits change. The report with the highest `version` is the latest. */
export type Report = {
  call: string;
  version: number;
  /** The waits that began since the last report. If `ended` is unset, all of its waits. */
  pending: Pending[];
  /** The ids of the waits that have ended since its last report. */
  ended?: string[];
  waiting: boolean;
  /** The subagent has nothing pending, and does no work either. */
  idle?: boolean;
  /** Set if the subagent, or one below it, is a flow whose code differs from its log. It says which call differs. */
  diverged?: string;
  usage: Usage;
};

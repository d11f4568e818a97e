// What a run pins of its agent in its first event.
import type { Json, JsonObject } from '../util/json.ts';
import type { Rule } from './approval.ts';

/** The agent as the model sees it. A run pins this in its log, so a deploy cannot change a conversation under way. */
export type Definition = {
  instructions: string;
  tools: { name: string; description: string; input: JsonObject }[];
  /** Set if the model searches for its tools. `listed` names those that each request holds all the same. */
  toolSearch?: { listed: string[] };
  /** The names of those `tools` that a chat front end offered. */
  frontEnd?: string[];
  output?: JsonObject;
  /** Replaces the agent's own model, in a fork or a turn. */
  model?: string;
  settings?: { temperature?: number; topP?: number; maxTokens?: number };
  /** For an agent from a prompt file, the file's content, from which a worker rebuilds that version of the agent. */
  source?: Json;
};

/** The little that the workflow needs to know of an agent and its worker, since it never sees the agent's code. */
export type Traits = {
  /** The run is a flow. `belowFlow` is set if a run above it is a flow. */
  flow?: boolean;
  belowFlow?: boolean;
  turns?: boolean;
  onStep?: boolean;
  lastAnswer?: boolean;
  /** Memory keys that a tool may wait for, and whether each is set. */
  keys?: Record<string, boolean>;
  /** The server has Perdure's search attributes. */
  indexed?: boolean;
  /** Payloads are encrypted. Summaries in the Temporal Web UI are not, so they must show no content. */
  discreet?: boolean;
  /** No person is watching, as in a scheduled run. A call in doubt is then refused instead of waiting for approval. */
  unattended?: boolean;
  /**
   * Set if the agent, or one above it, has `approval`. It is the id under which the run's input and messages wait for a
   * person.
   */
  gate?: string;
  /** Who may decide at the gate. */
  rule?: Rule;
  /** The names of the guards for each kind of check. */
  guards?: Partial<Record<Checked, string[]>> & Inherited;
};

/** A subagent has all the guards of the agents `above` it, and the input guards of those that came `before` them. */
export type Inherited = { above?: string[]; before?: string[] };

/** What a guard checks. */
export type Checked = 'input' | 'reply' | 'call' | 'result';

// Gives an agent `run()`, `stream()` and `chat()`. Temporal is loaded only when one of them is called.
import { type AgentDefinition, type AgentOptions, defineAgent } from '../agents/agent.ts';
import { ignoring } from '../agents/errors.ts';
import type { Knowledge, Passage, SearchOptions } from '../agents/knowledge.ts';
import type { TypedSchema } from '../agents/schema.ts';
import type { ContextOption, RunBackend, StartOptions } from '../client/backend.ts';
import { noChatWith } from '../client/refusals.ts';
import { Run } from '../client/run.ts';
import { pendingIn } from '../core/events.ts';
import { questionOf } from '../core/flow-text.ts';
import type { Message } from '../core/messages.ts';
import { preview } from '../core/ref.ts';
import type { RunResult } from '../core/run.ts';
import type { LoadOptions } from '../integrations/knowledge/index.ts';
import { sessionKey } from '../core/session-key.ts';
import { commandLine } from '../terminal/text.ts';
import { printable } from '../util/text.ts';
import type { LoadReport } from '../workflows/knowledge.ts';
import type { Lease, LeaseFor } from './script.ts';

/** Options for one run of `agent.run()`, `agent.stream()` or a chat. */
export interface RunOptions extends Omit<StartOptions, 'input'> {
  /** Aborting it cancels the run. */
  signal?: AbortSignal;
}

/** The input may be left out only if the agent's schema accepts an empty object. */
type RunArguments<Input, Context> = {} extends Context
  ? {} extends Input
    ? [input?: Input, options?: RunOptions & { context?: Context }]
    : [input: Input, options?: RunOptions & { context?: Context }]
  : [input: Input, options: RunOptions & { context: Context }];

/** The options of `agent.chat()`. They apply to each of its runs, and a run may have a `context` of its own. */
type ChatOptions = Pick<StartOptions, 'session' | 'user' | 'tenant' | 'context'>;
type ChatArguments<Options> = {} extends Options ? [options?: Options] : [options: Options];

/**
 * An agent, as `agent()` returns it. `Input` is the type that a run takes, and `Parsed` is the type that hooks get
 * after the schema has applied its defaults. `Context` and `ParsedContext` are the same two for the run's context.
 */
export interface Agent<
  Output = unknown,
  Input = unknown,
  Parsed = unknown,
  Context = unknown,
  ParsedContext = unknown,
> extends AgentDefinition<Output, Input, Context> {
  /** The schema of a run's input. */
  input?: TypedSchema<Parsed, Input>;
  /** The schema of a run's context. */
  context?: TypedSchema<ParsedContext, Context>;
  /** The schema of the answer. */
  output?: TypedSchema<Output>;
  /** Runs the agent to the end. It starts a worker, and the embedded server if needed, and stops both afterwards. */
  run(...args: RunArguments<Input, Context>): Promise<RunResult<Output>>;
  /** Starts a run, and returns it at once to be read and steered. */
  stream(...args: RunArguments<Input, Context>): Run<Output>;
  /** Opens a conversation, in which each run sees the earlier ones. Default: a new session. */
  chat(...args: ChatArguments<ChatOptions & ContextOption<Context>>): Chat<Output, Input, Context>;
}

/** A conversation with an agent: a series of runs in one session. */
export interface Chat<Output, Input = unknown, Context = unknown> {
  /** The session's id. Pass it to `chat()` to continue the conversation later. */
  session: string;
  /** Runs the agent on this input, and waits for the result. */
  send(input: Input, options?: RunOptions & { context?: Context }): Promise<RunResult<Output>>;
  /** Starts a run on this input, and returns it at once to be read and steered. */
  stream(input: Input, options?: RunOptions & { context?: Context }): Run<Output>;
  /** Gives the agent more tools in this chat, from the next run on. */
  addTools(...tools: Extract<AgentOptions['tools'], unknown[]>): void;
  /** The conversation since it was last cleared. */
  messages(): Promise<Message[]>;
  /** Makes the next run start a new conversation. */
  clear(): Promise<void>;
}

/** Knowledge, as `knowledge()` returns it. Like `agent.run()`, its methods start and stop their own worker. */
export interface SearchableKnowledge extends Knowledge {
  /** Reads the sources, and brings the index up to date. */
  load(options?: LoadOptions): Promise<LoadReport>;
  /** Searches the documents, and returns the best passages first. */
  find(query: string, options?: SearchOptions): Promise<Passage[]>;
}

const lease = async (agent: AgentDefinition, claim?: LeaseFor) => (await import('./script.ts')).lease(agent, claim);

async function using<T>(agent: AgentDefinition, work: (held: Lease) => Promise<T>): Promise<T> {
  const held = await lease(agent);
  return work(held).finally(() => held.release());
}

export function runnable<Made>(agent: AgentDefinition): Made {
  const methods: Pick<Agent, 'run' | 'stream' | 'chat'> = {
    run: (input, options) => finish(stream(agent, input, options)),
    stream: (input, options) => stream(agent, input, options),
    chat: (options) => chat(agent, options),
  };
  // On the prototype, so that `agent({ ...other, model })` copies options and nothing else.
  return Object.setPrototypeOf(agent, methods) as Made;
}

export function searchable(knowledge: Knowledge): SearchableKnowledge {
  const holder = defineAgent({ id: `knowledge-${knowledge.name}`, knowledge });
  const methods: Pick<SearchableKnowledge, 'load' | 'find'> = {
    load: (options) => using(holder, ({ client }) => client.knowledge.load(knowledge, options)),
    find: (query, options) => using(holder, ({ client }) => client.knowledge.search(knowledge, query, options)),
  };
  return Object.setPrototypeOf(knowledge, methods) as SearchableKnowledge;
}

/** Starts a run, and keeps the worker up until the run has ended, even if nobody reads its result. */
async function launch(
  agent: AgentDefinition,
  claim: LeaseFor,
  start: (held: Lease) => Promise<string>,
): Promise<string> {
  const held = await lease(agent, claim);
  const started = start(held);
  void Promise.allSettled([started.then((id) => held.client.backend.result(id))]).then(() => held.release());
  return started;
}

function stream<Output>(agent: AgentDefinition<Output>, input: unknown, given: RunOptions = {}): Run<Output> {
  const { signal, id = crypto.randomUUID(), ...options } = given;
  const started = launch(
    agent,
    { id, session: options.session && sessionKey(options.session, options.tenant) },
    async (held) => {
      signal?.throwIfAborted();
      await held.client.backend.start(held.agent, { ...options, input: input as StartOptions['input'], id });
      const cancel = () => void held.client.backend.cancel(id).catch(() => {});
      if (signal?.aborted) cancel();
      signal?.addEventListener('abort', cancel, { signal: held.released });
      return id;
    },
  );
  // If the start fails, each method of the run throws that error, so it is not an unhandled rejection.
  started.catch(() => {});
  const call = <T>(work: (backend: RunBackend) => Promise<T>) =>
    started.then(() => using(agent, ({ client }) => work(client.backend)));

  const backend: RunBackend = {
    describe: (run) => call((direct) => direct.describe(run)),
    result: (run, abort) => call((direct) => direct.result(run, abort)),
    signal: (run, name, payload) => call((direct) => direct.signal(run, name, payload)),
    feedback: (run, options) => call((direct) => direct.feedback(run, options)),
    cancel: (run) => call((direct) => direct.cancel(run)),
    delete: (run, options) => call((direct) => direct.delete(run, options)),
    load: (run, ref) => call((direct) => direct.load(run, ref)),
    prompt: (run, step) => call((direct) => direct.prompt(run, step)),
    fork: (run, { id: own = crypto.randomUUID(), ...fork }) =>
      started.then(() => launch(agent, { id: own }, ({ client }) => client.backend.fork(run, { ...fork, id: own }))),
    async retry(run, options) {
      const { retryIdOf } = await import('../engine/runs/retry.ts');
      await started;
      return launch(agent, { id: retryIdOf(run) }, ({ client }) => client.backend.retry(run, options));
    },
    async *events(run, reading) {
      const held = await started.then(() => lease(agent));
      try {
        yield* held.client.backend.events(run, reading);
      } finally {
        held.release();
      }
    },
  };
  return new Run(backend, id);
}

/** Waits for the result, and prints what the run waits for, since the script would otherwise seem to hang. */
async function finish<Output>(run: Run<Output>): Promise<RunResult<Output>> {
  const reading = new AbortController();
  async function announce(): Promise<void> {
    for await (const event of run.events({ deltas: false, signal: reading.signal })) {
      if (event.type === 'flow_diverged' && (await run.status()).diverged)
        console.error(printable(`Waiting for code that agrees with the log. ${event.message}`));
      const pending = pendingIn(event);
      if (!pending) continue;
      const shown = preview(questionOf(pending) ?? pending.parsed ?? pending.input);
      const call = pending.flow && shown === '{}' ? pending.tool : `${pending.tool} ${shown}`;
      const need = pending.flow && pending.kind === 'memory' ? 'a value' : pending.kind;
      const command = commandLine(pending.kind === 'approval' ? 'approve' : 'show', run.id);
      console.error(printable(`Waiting for ${need}: ${call}\n  ${command}`));
    }
  }
  const announcing = announce().catch(() => {});
  return run.result().finally(() => {
    reading.abort();
    return announcing;
  });
}

function chat<Output>(first: AgentDefinition<Output>, options: ChatOptions = {}): Chat<Output> {
  if (first.flow) throw noChatWith(first.id);
  const { session = crypto.randomUUID(), user, tenant, context } = options;
  let agent = first;
  const isNew = ignoring('not_found');
  const start: Chat<Output>['stream'] = (input, more) =>
    stream(agent, input, { context, ...more, session, user, tenant });
  return {
    session,
    stream: start,
    send: (input, more) => finish(start(input, more)),
    addTools(...tools) {
      agent = defineAgent({ ...agent, tools: [...(agent.tools ?? []), ...tools] }) as AgentDefinition<Output>;
    },
    messages: () =>
      using(agent, async ({ client }) => (await client.sessions.get(session, { tenant }).catch(isNew))?.messages ?? []),
    clear: () => using(agent, ({ client }) => client.sessions.clear(session, { tenant }).catch(isNew)),
  };
}

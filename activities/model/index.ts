import { activityInfo, cancellationSignal, log } from '@temporalio/activity';
import type { ModelReply, ModelRequest } from '../../agents/adapter.ts';
import { modelsFor } from '../../agents/agent.ts';
import { QuotaError, withCode } from '../../agents/errors.ts';
import { type Model, modelName } from '../../agents/model.ts';
import { estimateTokens } from '../../core/conversation/size.ts';
import type { EarlyResults } from '../../core/early.ts';
import type { NewEvent } from '../../core/events.ts';
import type { State } from '../../core/state.ts';
import { NO_USAGE, totalTokens, type Usage } from '../../core/usage.ts';
import { recall } from '../../engine/conversation/recall.ts';
import { toolsOf } from '../../engine/toolset.ts';
import { contextWindow, ModelError } from '../../integrations/models/index.ts';
import { withoutForcedCall } from '../../integrations/models/options.ts';
import { retryDelay, RoundFailed } from '../../integrations/models/retry.ts';
import { INLINE } from '../../store/blobs.ts';
import { stepSource } from '../../store/live.ts';
import { retryStore } from '../../store/retry.ts';
import type { ActivityResult, Batch } from '../../workflows/contract.ts';
import { Attempt, untilStopped } from '../attempt.ts';
import { afterAppend, awaitsRewind, type RunContext, type WorkerContext } from '../context.ts';
import { Checker } from '../guards/checker.ts';
import { type Applied, guardsOf } from '../guards/list.ts';
import { checkReply } from '../guards/reply.ts';
import type { Unresolved } from '../resolve.ts';
import { Stopped } from '../stops.ts';
import { askModels, type Deadline, estimateUsage, mostUsage } from './ask.ts';
import { cutFor, isTurnedDown, SHARE, Summariser } from './compact.ts';
import { EarlyCalls, mayStartEarly } from './early.ts';
import { hostedFields } from './hosted.ts';
import { StepQuestion } from './question.ts';
import { readReply } from './reply.ts';
import { withFrontEnd } from '../../engine/front-end.ts';

type StepContext = RunContext &
  Deadline & {
    state: State;
    models: Model[];
    summariser: Summariser;
    guards: Applied[];
    checker: Checker;
    /** Filled with the results that go back with the reply. */
    results: EarlyResults;
  };

const EMPTY = { calls: [], thoughts: [], fault: { code: 'model_error' as const, message: 'The reply was empty.' } };

/**
 * The `model` activity: one attempt at a step. It gives a reply with the repairs that it took, a compaction, or a
 * failure that the workflow may retry.
 */
export async function model(worker: WorkerContext, batch: Batch): Promise<ActivityResult> {
  const early: EarlyResults = {};
  const result = await afterAppend(
    worker,
    batch,
    (context, head, state) => takeStep(context, head, state, early),
    (run, error) => unresolved(worker.store.runs.stateOf(run), error),
  );
  return Object.keys(early).length > 0 ? { ...result, early } : result;
}

async function takeStep(
  context: RunContext,
  head: string | null,
  state: State,
  results: EarlyResults,
): Promise<NewEvent[]> {
  const { worker, run, agent } = context;
  const conversation = await context.conversation();
  // The workflow starts the step again, and that activity carries this event.
  if (awaitsRewind(context, { after: head, events: [] }))
    return [{ type: 'output_discarded', step: conversation.stepNumber, usage: NO_USAGE }];
  const listed = await withCode('model_error', 'No model', () => modelsFor(agent, conversation.definition));
  const models = conversation.mayForceCall ? listed : listed.map(withoutForcedCall);
  const guards = await guardsOf(context);

  const events = await untilStopped(context, async (stopped) => {
    // Unlike a tool, a model call can be given up when the worker stops: another worker makes it again.
    const signal = AbortSignal.any([stopped, cancellationSignal()]);
    const asking = { ...context, models, signal, timeLeft: () => state.limits.time - Attempt.current.worked };
    const step = {
      ...asking,
      state,
      guards,
      results,
      summariser: new Summariser(asking),
      checker: new Checker(context, guards, signal),
    };
    const outcome = await replyOrCompact(step).catch((error: unknown) => {
      if (stopped.aborted) return error instanceof Interrupted ? [error.event] : [];
      if (error instanceof ModelError) return [failure(step, error)];
      if (error instanceof QuotaError)
        return [{ type: 'run_stopping', code: 'quota_exceeded', message: error.message } as const];
      throw signal.aborted ? new Error('The worker gave up this attempt.') : error;
    });
    const usage = step.summariser.takeUsage();
    const discarded: NewEvent = { type: 'output_discarded', step: conversation.stepNumber, usage };
    return [...step.checker.verdicts, ...(totalTokens(usage) > 0 ? [discarded] : []), ...outcome];
  });
  if (events.some(({ type }) => type === 'context_compacted'))
    await retryStore(() => worker.conversations.snapshot(run, head, conversation));
  return events;
}

/** The agent's `model` or `tools` function failed. The run waits, as it does for a provider's outage. */
function unresolved(state: State, cause: Unresolved): NewEvent[] {
  log.warn('The agent has no model or tools for this run', { error: cause.message });
  // The run's user can read the event, and the function's own error may quote the context.
  const error = new ModelError('retry', "The agent's model or tools function failed. The worker's log says why.");
  return [failure({ state, models: [] }, new RoundFailed([{ error, attempts: Infinity }]))];
}

class Interrupted extends Stopped {
  readonly event: NewEvent;

  constructor(event: NewEvent) {
    super();
    this.event = event;
  }
}

/**
 * The number of a request within its step. It counts the workflow's retries, Temporal's, and each model of the list.
 */
function requestNumber({ state, models }: Pick<StepContext, 'state' | 'models'>, index: number): number {
  return (state.outage?.attempt ?? 0) + (activityInfo().attempt - 1) * models.length + index + 1;
}

function failure({ state, models }: Pick<StepContext, 'state' | 'models'>, error: ModelError): NewEvent {
  const { worked } = Attempt.current;
  const { kind, message, source } = error;
  const delay = retryDelay(error, (state.outage?.failures ?? 0) + 1, state.limits.time - worked);
  if (delay === undefined) {
    if (kind === 'refused') return { type: 'run_stopping', code: 'model_refused', message };
    return { type: 'run_stopping', code: 'model_error', message, ...(source === 'content' && { withhold: 'files' }) };
  }
  log.warn('The model will be asked again', { error });
  const attempt = requestNumber({ state, models }, Math.max(models.length - 1, 0));
  // The pause counts as working time, or a provider that never comes back would keep the run open for ever.
  return { type: 'model_failed', step: state.steps + 1, attempt, error: message, delay, worked: worked + delay };
}

async function replyOrCompact(context: StepContext): Promise<NewEvent[]> {
  const { worker, run, models, summariser } = context;
  const logged = await context.conversation();
  const conversation = await recall(worker.store, run, logged);
  const window = (await contextWindow(models[0]!)) ?? Infinity;
  const cut = estimateTokens(conversation) > window * SHARE.full ? cutFor(conversation, window) : 0;
  if (cut > 0) {
    try {
      const summary = await summariser.summarise(conversation.messages.slice(0, cut), window);
      return [summariser.keep(summary, conversation.messages, cut)];
    } catch (error) {
      // The step's own request may still be accepted, or else repaired.
      if (!isTurnedDown(error)) throw error;
    }
  }
  return reply(context, new StepQuestion(context, { logged, recalled: conversation, window }));
}

/** An empty answer of an agent with an output schema does not count here, since the schema refuses it. */
function isEmpty({ output }: ModelRequest, { text, calls, stop }: ModelReply): boolean {
  return !output && stop === 'end' && calls.length === 0 && !text.trim();
}

async function reply(context: StepContext, question: StepQuestion): Promise<NewEvent[]> {
  const { worker, run, agent, state, models, stash, signal, timeLeft, checker } = context;
  signal.throwIfAborted();
  const { request, step } = question.original;
  // Loaded before the request, since failing after it would mean paying for a second one.
  const toolset = withFrontEnd(await toolsOf(worker, agent, run), (await context.conversation()).base);
  await worker.store.doubts.adopt(run, state);
  const mayAct = request.tools.length > 0 && [...toolset.values()].some(({ readOnly }) => !readOnly);
  const doubtAbout = mayAct ? await worker.store.doubts.in(run.scope) : () => undefined;
  const source = stepSource(run.id, step);

  const isHeld = checker.has('reply');
  let paid: Usage | undefined;
  let current = { model: models[0]!, request, attempt: 0, text: '', heard: false };
  const asked = { request, toolset, doubtAbout, checker };
  let early: EarlyCalls | undefined;
  const discarded: Promise<Usage>[] = [];
  /** Discards the early calls so far, and gets ready for those of the current request. */
  const restartEarly = () => {
    if (early) discarded.push(early.discard());
    const { model, request: sent } = current;
    if (mayStartEarly(context)) early = new EarlyCalls(context, asked, () => mostUsage(model, sent));
  };
  const withdraw = () => {
    if (current.heard && !isHeld)
      worker.store.live.publish(run.root, source, { type: 'attempt_withdrawn', run: run.id, step });
  };
  try {
    const answered = await askModels(context, models, question, {
      purpose: 'step',
      unchecked: isHeld || checker.has('call'),
      signal,
      timeLeft,
      onTry(model, index, sent) {
        withdraw();
        current = { model, request: sent, attempt: requestNumber({ state, models }, index), text: '', heard: false };
        restartEarly();
      },
      onCall: (call) => early?.hear(call),
      async onError({ kind }) {
        if (early) discarded.push(early.discard());
        // The provider read the whole request and began its reply, so it charges for both.
        if (kind !== 'overflow' || !current.heard) return;
        context.summariser.addUsage(await estimateUsage(current.model, current.request, current.text));
        withdraw();
        current = { ...current, text: '', heard: false };
      },
      onDelta(kind, text) {
        current.heard = true;
        if (kind === 'text') current.text += text;
        if (isHeld) return;
        const delta = { type: `${kind}_delta`, run: run.id, step, attempt: current.attempt, text } as const;
        worker.store.live.publish(run.root, source, delta);
      },
    });

    const { model, usage } = answered;
    paid = usage;
    const passed = await checkReply(checker, answered.reply, (name) => toolset.get(name)?.reasoning !== undefined);
    if (passed.blocked !== undefined) {
      return [
        { type: 'output_discarded', step, usage },
        { type: 'run_stopping', code: 'blocked', message: passed.blocked },
      ];
    }
    const reply = passed.value;
    const { workarounds } = answered.request;
    if (early && !early.agreesWith(reply)) restartEarly();
    const { thoughts, ...verdicts } = isEmpty(request, reply)
      ? EMPTY
      : await readReply(context, { ...asked, early }, reply);
    const reasoning = [reply.reasoning, ...thoughts].filter(Boolean).join('\n\n');
    // If the reply's calls were discarded, its native form would hold calls that never get a result, so that goes too.
    // So does one that holds what a guard has taken out, or has not seen.
    const isClean = checker.allPassed && !(checker.has('call') && verdicts.calls.some(({ problem }) => problem));
    const content = verdicts.calls.length === reply.calls.length && isClean ? reply.native : undefined;
    const { prefix } = await question.build(answered.repaired?.repairs ?? []);
    const replied: NewEvent = {
      type: 'model_replied',
      step,
      attempt: current.attempt,
      model: modelName(model),
      text: stash.keep(reply.text, INLINE.public),
      ...(reasoning && { reasoning: stash.keep(reasoning, INLINE.internal) }),
      ...(content !== undefined && { native: stash.keep({ prefix, content }, INLINE.internal) }),
      ...verdicts,
      ...hostedFields(context, reply),
      usage,
      ...(!reply.tokens && { estimated: true }),
      ...(reply.warnings?.length && { warnings: reply.warnings }),
      ...(workarounds && { workarounds }),
    };
    const events = [...(await question.eventsFor(answered)), replied];
    Object.assign(context.results, await early?.finish(verdicts.calls, usage));
    return events;
  } catch (error) {
    if (!signal.aborted) {
      withdraw();
      await worker.store.live.flush();
      throw error;
    }
    const usage = paid ?? (await estimateUsage(current.model, current.request, current.text));
    const text = stash.keep(isHeld ? '' : current.text, INLINE.public);
    throw new Interrupted({ type: 'model_interrupted', step, attempt: current.attempt, text, usage, estimated: true });
  } finally {
    if (early) discarded.push(early.discard());
    for (const usage of await Promise.all(discarded)) context.summariser.addUsage(usage);
    await worker.store.live.end(run.root, source);
  }
}

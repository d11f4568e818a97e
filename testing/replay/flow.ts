// Replays a flow. Its function is handed the recorded results, so none of its steps, tools or subagents runs.
import { callInfoOf, type RunContext } from '../../activities/context.ts';
import { endOf } from '../../activities/flow/index.ts';
import { needsApproval } from '../../agents/approval.ts';
import { withCall } from '../../agents/call.ts';
import type { RecordedRun } from '../../client/direct/recording.ts';
import type { Call, FlowEnd } from '../../core/call-types.ts';
import type { Of, RunEvent } from '../../core/events.ts';
import { describeCall } from '../../core/flow-text.ts';
import { isStopping } from '../../core/flow.ts';
import type { State } from '../../core/state.ts';
import { Diverged, Instance } from '../../engine/flow/instance.ts';
import { checkInput } from '../../engine/toolset.ts';
import { messageOf } from '../../util/errors.ts';
import { type Expect, needs } from './difference.ts';

export class FlowReplay {
  readonly #context: RunContext;
  readonly #expect: Expect;
  readonly #instance: Instance;
  /** For a retry, the events of the runs that it goes on from, until the function has been handed them. */
  #earlier: RunEvent[] = [];

  constructor(context: RunContext, recorded: RecordedRun, expect: Expect) {
    const started = recorded.events[0]!;
    const retry = started.type === 'run_started' ? started.retry : undefined;
    const first = recorded.context.findLastIndex((event) => event.type === 'run_started' && !event.retry);
    if (retry) this.#earlier = recorded.context.slice(first);
    this.#context = context;
    this.#expect = expect;
    this.#instance = new Instance(context.agent, context.info, retry && { first: started.id, redo: retry.redo ?? [] });
  }

  /** Hands the function the run's next event. `state` is the run's before that event. */
  async follow(event: RunEvent, state: State): Promise<void> {
    try {
      for (const one of [...this.#earlier.splice(0), event]) await this.#instance.apply(structuredClone(one));
    } catch (error) {
      if (!(error instanceof Diverged)) throw error;
      return this.#expect('course', 'The flow takes another course', 'It made the recorded calls.', error.message);
    }
    if (event.type === 'flow_advanced' && !isStopping(state)) await this.#compare(event);
  }

  /** The agent that the function gave `f.call` for this open call, unless it gave an id. */
  agentOf(call: string) {
    const request = this.#instance.requestOf(call);
    return request?.kind === 'agent' && typeof request.agent !== 'string' ? request.agent : undefined;
  }

  async #compare(event: Of<RunEvent, 'flow_advanced'>): Promise<void> {
    for (const call of event.calls) await this.#compareCall(call);
    const { seen, asked, ending } = this.#instance.advance;
    // The log may have later results before this event. The function has then gone further than the event says.
    if (seen !== event.seen && !event.end) return;
    const more = asked.map(({ request }) => describeCall({ ...request, flow: { place: '', hash: '' } }));
    this.#expect('course', 'The flow asks for more', 'Nothing more.', more.join('\n') || 'Nothing more.');
    const now = ending && (await endOf(this.#context, ending));
    if (event.end && 'output' in event.end && now && 'output' in now)
      this.#expect('output', 'The output differs', event.end.output, now.output);
    else if (courseOf(event.end) !== courseOf(now)) {
      const why = now && 'failure' in now ? `: ${now.failure.message}` : '';
      this.#expect('course', 'The flow takes another course', courseOf(event.end), courseOf(now) + why);
    }
  }

  async #compareCall(call: Call): Promise<void> {
    const request = this.#instance.requestOf(call.id);
    // A guard may have been the problem, and guards do not run in a replay.
    if (!request || !('tool' in request) || call.problem) return;
    const shown = describeCall(call);
    const checked = await checkInput(request.tool, call.input);
    this.#expect('arguments', `The call ${shown} is judged differently`, 'valid', checked.problem ?? 'valid');
    if (checked.problem !== undefined) return;
    const info = withCall({ ...this.#context.info }, callInfoOf(this.#context, call.id));
    const now = await needsApproval(request.tool, checked.value, info).then((rule) => needs(rule, rule), messageOf);
    this.#expect('approval', `The approval rule differs for ${shown}`, needs(call.approval, call.rule), now);
  }
}

const courseOf = (end?: FlowEnd) => (!end ? 'go on' : 'output' in end ? 'complete' : `fail with ${end.failure.code}`);

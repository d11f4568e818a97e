// What each event of a run looks like in a terminal.
import type { StreamItem } from '../client/backend.ts';
import { whoDecides } from '../core/approval.ts';
import type { Call, Outcome } from '../core/call-types.ts';
import type { Source } from '../core/content.ts';
import { isText, textOfFile } from '../core/conversation/attached.ts';
import { isEnding, type Of, type RunEvent } from '../core/events.ts';
import { describeCall, describeProgress, itemOf, questionOf } from '../core/flow-text.ts';
import type { FileData } from '../core/messages.ts';
import { callIdOf, type Pending } from '../core/pending.ts';
import { preview } from '../core/ref.ts';
import { isExternal } from '../core/status.ts';
import { GUARD_DID } from '../core/unchecked.ts';
import { asText, type Json } from '../util/json.ts';
import { count, printable } from '../util/text.ts';
import { Maps } from './maps.ts';
import type { Paint, Screen } from './screen.ts';
import { describeUsage, visibleJson } from './text.ts';

type Style = Parameters<Paint>[0];
/**
 * How the lines of one run or subagent are shown. `isTyped` means that it answers in JSON, which is not Markdown. Only a
 * flow has `maps`. A subagent or a call that `isHidden` is part of a large map, and shows only what needs attention.
 */
type Speaker = {
  gutter: string;
  depth: number;
  isTyped?: boolean;
  maps?: Maps;
  isHidden?: boolean;
  isStopped?: boolean;
};
type ShownCall = Pick<Call, 'name' | 'input' | 'via' | 'flow'> & { isHidden?: boolean };

/** The events that are shown even for a hidden subagent. The first four only keep track of its calls. */
const ALWAYS =
  /^(model_replied|flow_advanced|tool_started|tool_finished|flow_diverged|flow_stopping|approval_(granted|rejected))$/;

const OUTCOMES: Record<Exclude<Outcome, 'ok' | 'rejected'>, string> = {
  error: 'failed',
  not_started: 'did not start',
  unknown: 'may or may not have taken effect',
};

const brief = (value: Json) => preview(value, 200);
const by = (event: { by?: string }) => (event.by ? ` by ${event.by}` : '');

function inItem(call?: ShownCall): string {
  const { item } = (call && itemOf(call)) ?? {};
  return item ? ` (item ${item})` : '';
}

/** Prints the events of a run and of its subagents to a screen. */
export class EventPrinter {
  readonly #screen: Screen;
  readonly #root: string;
  readonly #options: { reasoning: boolean; echo: boolean };
  readonly #speakers = new Map<string, Speaker>();
  readonly #calls = new Map<string, ShownCall>();
  readonly #subagentCounts = new Map<string, number>();
  /** Notes on a repair, which would otherwise cut into the reply that is being streamed. By run. */
  readonly #afterReply = new Map<string, [Style, string, string][]>();
  readonly #warnings = new Set<string>();
  readonly #sources = new Map<string, Source>();

  constructor(screen: Screen, root: string, options: { reasoning: boolean; echo: boolean }) {
    this.#screen = screen;
    this.#root = root;
    this.#options = options;
  }

  show(item: StreamItem): void {
    const screen = this.#screen;
    const isRoot = item.run === this.#root;
    const speaker = this.#speaker(item.run);
    const note = (style: Style, mark: string, text: string) => this.#note(item.run, style, mark, text);
    const nameOf = (call: string) => this.#calls.get(call)?.name ?? 'the call';
    if (isEnding(item)) return isRoot ? this.#end(item) : undefined;
    if (speaker.isHidden && !ALWAYS.test(item.type)) return;

    switch (item.type) {
      case 'run_started':
        speaker.isTyped = item.definition.output !== undefined;
        if (item.traits.flow) speaker.maps = new Maps();
        if (item.retry) return note('dim', '↺', `goes on from where ${item.retry.run} failed`);
        if (item.fork) return note('dim', '⑂', `forked from step ${item.fork.step} of ${item.fork.run}`);
        if (speaker.maps && isRoot && this.#options.echo && brief(item.input) !== '{}')
          return note('bold', '›', preview(item.input, 500));
        if (item.holders && item.holders.length > 1) return note('dim', '→', `${item.agent} has the conversation`);
        return;
      case 'turn_started':
        if (item.definition) speaker.isTyped = item.definition.output !== undefined;
        if (!isRoot || !this.#options.echo) return;
        if (item.content !== undefined) note('bold', '›', preview(item.content, 500));
        return item.files?.forEach((file) => note('dim', '+', file.name ?? file.mediaType));
      case 'handed_off':
        return note('cyan', '→', `${item.from} handed off to ${item.to}`);
      case 'message_received':
        return note('bold', '›', `${item.by ? `${item.by}: ` : ''}${preview(item.content, 500)}`);
      case 'step_started':
        return screen.busy('Thinking…');
      // Subagents talk at the same time, so each of their replies is shown whole.
      case 'reasoning_delta':
        return isRoot && this.#options.reasoning ? screen.say('reasoning', item.text) : undefined;
      case 'text_delta':
        return isRoot && !speaker.isTyped ? screen.say('text', item.text) : undefined;
      case 'attempt_withdrawn':
        return isRoot ? note('yellow', '↺', 'That attempt is withdrawn. The step starts again.') : undefined;
      case 'model_replied':
        if (speaker.isHidden)
          return item.calls.forEach((call) => this.#calls.set(call.id, { ...call, isHidden: true }));
        this.#reply(item);
        for (const held of this.#afterReply.get(item.run) ?? []) note(...held);
        return void this.#afterReply.delete(item.run);
      case 'flow_advanced':
        return this.#advance(item);
      case 'flow_diverged':
        if (speaker.isStopped) return note('yellow', '!', `${item.message} So it does not clean up.`);
        return note('yellow', '!', `${item.message} The run waits for a worker whose code agrees.`);
      case 'flow_interrupted':
        return note('yellow', '!', 'The flow has been stopped, and may now clean up.');
      case 'model_failed':
        note('yellow', '↺', `${brief(item.error)} Asking again in ${Math.ceil(item.delay / 1000)} s.`);
        return screen.busy('Waiting for the model…');
      case 'guard_checked': {
        if (item.verdict === 'passed') return;
        return note(
          'yellow',
          '!',
          `The guard ${item.guard} ${GUARD_DID[item.verdict]} the ${item.on}. ${item.reason ?? ''}`.trim(),
        );
      }
      case 'model_interrupted':
        return note('yellow', '!', 'The reply was interrupted.');
      case 'request_repaired': {
        const text = `The request was repaired with ${item.repairs.join(', ')}, after ${brief(item.error)}`;
        return void this.#afterReply.set(item.run, [['yellow', '↺', text]]);
      }
      case 'context_compacted': {
        const text = `Compacted: a summary stands for ${count(item.dropped, 'earlier message')}.`;
        const held = this.#afterReply.get(item.run);
        return held ? void held.push(['dim', '≡', text]) : note('dim', '≡', text);
      }
      case 'tool_started': {
        const call: ShownCall = this.#calls.get(item.call) ?? { name: item.name, input: {} };
        if (item.child) this.#addSubagent(item.child, call, speaker.depth + 1);
        if (call.isHidden) return;
        note('cyan', '●', describeCall(call, 200) + inItem(call));
        if (isExternal(call)) return screen.busy(`Waiting for ${item.call} in Temporal…`);
        return screen.busy(
          call.via === 'sleep' ? `Sleeping until ${new Date(call.flow!.until!).toLocaleString()}…` : 'Working…',
        );
      }
      case 'tool_progress':
        if (this.#calls.get(item.call)?.isHidden) return;
        return screen.progress(
          screen.paint('dim', printable(`… ${nameOf(item.call)}: ${brief(item.update)}`)),
          `${speaker.gutter}  `,
        );
      case 'tool_finished':
        return this.#finish(item);
      case 'approval_granted': {
        const edit = item.input === undefined ? '' : `, changed to ${brief(item.parsed ?? item.input)}`;
        if (item.input !== undefined) {
          this.#calls.set(item.call, {
            ...this.#calls.get(item.call),
            name: nameOf(item.call),
            input: item.parsed ?? item.input,
          });
        }
        return note('green', '  ✓', `${nameOf(item.call)} approved${by(item)}${edit}`);
      }
      case 'approval_rejected': {
        const verdict = item.expired ? 'was not approved in time' : `rejected${by(item)}`;
        return note('red', '  ✗', `${nameOf(item.call)} ${verdict}${item.reason ? `: ${item.reason}` : ''}`);
      }
      case 'memory_set':
        if (item.queued) return note('magenta', '  ◆', `${item.key} = ${brief(item.value)}, provided${by(item)}`);
        return note('magenta', '  ◆', `memory: ${item.key} = ${brief(item.value)}${by(item)}`);
      case 'memory_removed':
        return note('magenta', '  ◆', `memory: ${item.key} removed`);
      case 'flow_stopping':
      case 'run_stopping':
        speaker.isStopped = true;
        return screen.busy('Stopping…');
      case 'run_rewound':
        return note('yellow', '↺', 'The run was reset to an earlier point.');
    }
  }

  /** Shows a request that the run waits on, with its whole input: nobody should approve what they have not seen. */
  showPending(pending: Pending): void {
    const { run, kind, tool, keys = [], reason, deadline, input, parsed, files = [], messages = [] } = pending;
    const need = {
      approval: `needs approval${whoDecides(pending)}`,
      response: 'needs an answer',
      memory: `waits for ${keys.join(', ')}`,
    };
    const until = deadline ? ` until ${new Date(deadline).toLocaleString()}` : '';
    const call = { ...this.#calls.get(callIdOf(pending)), name: tool, input: parsed ?? input, isHidden: false };
    this.#calls.set(callIdOf(pending), call);
    const question = questionOf(pending);
    const subject = pending.flow && kind !== 'approval' ? 'The flow' : tool;
    this.#note(run, 'yellow', '?', `${subject} ${need[kind]}${inItem(call)}${until}${reason ? `. ${reason}` : ''}`);
    if (kind === 'memory' || (pending.flow && parsed === undefined && brief(input) === '{}')) return;
    const show = (text: string) => this.#screen.line(text, `${this.#speaker(run).gutter}  `);
    // The bar keeps a question of several lines from faking a line such as an approval.
    if (question !== undefined) return show(printable(question).replace(/^/gm, '│ '));
    show(visibleJson(input));
    if (parsed !== undefined) show(`It runs as ${visibleJson(parsed)}`);
    for (const file of files) {
      const text =
        isText(file) && typeof file.data === 'string' ? `: ${visibleJson(textOfFile(file as FileData))}` : '';
      show(`With the file ${visibleJson(file.name ?? file.mediaType)}${text}`);
    }
    for (const message of messages) show(`With the message ${visibleJson(message)}`);
  }

  #advance({ run, calls, progress = [] }: Of<RunEvent, 'flow_advanced'>): void {
    const speaker = this.#speaker(run);
    const maps = (speaker.maps ??= new Maps());
    const changed = maps.update(progress);
    for (const call of calls) this.#calls.set(call.id, { ...call, isHidden: speaker.isHidden || maps.hides(call) });
    if (speaker.isHidden) return;
    for (const map of changed) this.#note(run, 'cyan', '≡', describeProgress(map));
    const open = progress.filter(({ done, total }) => done < total);
    if (open.length > 0) this.#screen.busy(printable(open.map(describeProgress).join(' · ')));
  }

  #finish({
    run,
    call: id,
    name,
    outcome,
    output,
    empty,
    simulated,
    sources = [],
  }: Of<RunEvent, 'tool_finished'>): void {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    for (const source of sources) this.#sources.set(source.source, source);
    if (outcome === 'rejected' || (call?.isHidden && outcome === 'not_started')) return;
    const named = name + inItem(call) + (simulated ? ' (not really run)' : '');
    const isWait = call?.flow && /^(sleep|provide|caller)$/.test(call.via ?? '');
    const why = this.#speaker(run).isStopped ? 'was stopped' : `ended: ${brief(output)}`;
    if (isWait && outcome === 'not_started') return this.#note(run, 'dim', '  ✗', `${named} ${why}`);
    if (outcome !== 'ok') return this.#note(run, 'red', '  ✗', `${named} ${OUTCOMES[outcome]}: ${brief(output)}`);
    if (call?.isHidden || call?.via === 'handoff' || call?.via === 'sleep') return;
    this.#note(run, 'green', '  ✓', empty || call?.via === 'provide' ? named : `${named} → ${brief(output)}`);
  }

  #reply(reply: Of<RunEvent, 'model_replied'>): void {
    const screen = this.#screen;
    const { gutter, isTyped } = this.#speaker(reply.run);
    const isRoot = reply.run === this.#root;
    if (!isRoot && reply.reasoning && this.#options.reasoning) screen.say('reasoning', reply.reasoning, gutter);
    if (isTyped && reply.text) {
      if (isRoot) screen.gap();
      screen.line(reply.output === undefined ? printable(reply.text) : visibleJson(reply.output), gutter);
    } else if (!isRoot && reply.text) screen.say('text', reply.text, gutter);
    if (isRoot && (reply.text || reply.reasoning)) screen.gap();
    else screen.settle();

    for (const { name, input, output, isError } of reply.hostedCalls ?? []) {
      this.#note(reply.run, 'cyan', '●', `${name} ${brief(input)} (run by the provider)`);
      if (isError) this.#note(reply.run, 'red', '  ✗', `${name} failed: ${brief(output)}`);
      else this.#note(reply.run, 'green', '  ✓', `${name} → ${brief(output)}`);
    }
    for (const source of reply.sources ?? []) this.#sources.set(source.source, source);
    for (const call of reply.calls) this.#calls.set(call.id, call);
    for (const warning of reply.warnings ?? []) {
      if (!this.#warnings.has(warning)) this.#note(reply.run, 'yellow', '!', warning);
      this.#warnings.add(warning);
    }
    if (reply.fault) this.#note(reply.run, 'yellow', '!', brief(reply.fault.message));
  }

  #end(ending: Of<RunEvent, 'run_completed' | 'run_failed'>): void {
    const screen = this.#screen;
    const isFlow = this.#speaker(ending.run).maps !== undefined;
    screen.gap();
    if (isFlow && ending.type === 'run_completed' && ending.output !== null) {
      screen.line(typeof ending.output === 'string' ? printable(ending.output) : visibleJson(ending.output));
      screen.gap();
    }
    if (this.#sources.size > 0) screen.line(screen.paint('bold', 'Sources'));
    for (const { source, title } of this.#sources.values()) {
      this.#note(ending.run, 'dim', '•', title ? `${title} (${source})` : source);
    }
    if (this.#sources.size > 0) screen.gap();
    for (const text of ending.unread ?? []) this.#note(ending.run, 'yellow', '!', `Came too late: ${asText(text)}`);

    const state = ending.type === 'run_failed' ? `failed with ${ending.code}` : ending.type.slice('run_'.length);
    const totals = [state, ...(isFlow ? [] : [count(ending.steps, 'step')]), describeUsage(ending.usage)].join(' · ');
    screen.line(
      ending.type === 'run_completed' ? screen.paint('dim', `✓ ${totals}`) : screen.paint('red', `✗ ${totals}`),
    );
  }

  /**
   * Prints one marked line. Line breaks are removed, so that a tool's output cannot fake a line such as an approval.
   */
  #note(run: string, style: Style, mark: string, text: string): void {
    const line = printable(text).replaceAll('\n', ' ');
    const { paint } = this.#screen;
    const isQuiet = style === 'dim' || mark === '  ✓';
    this.#screen.item(`${paint(style, mark)} ${isQuiet ? paint('dim', line) : line}`, this.#speaker(run).gutter);
  }

  #addSubagent(run: string, call: ShownCall, depth: number): void {
    const { name, isHidden } = call;
    const nth = (this.#subagentCounts.get(name) ?? 0) + 1;
    this.#subagentCounts.set(name, nth);
    const label = printable(name + (inItem(call) || (nth > 1 ? ` ${nth}` : '')));
    this.#speakers.set(run, { depth, isHidden, gutter: this.#screen.paint('dim', `${'  '.repeat(depth)}${label} │ `) });
  }

  #speaker(run: string): Speaker {
    if (!this.#speakers.has(run)) this.#speakers.set(run, { gutter: '', depth: 0 });
    return this.#speakers.get(run)!;
  }
}

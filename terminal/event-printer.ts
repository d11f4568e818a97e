// What each event of a run looks like in a terminal.
import type { StreamItem } from '../client/backend.ts';
import { whoDecides } from '../core/approval.ts';
import { isText, textOfFile } from '../core/conversation/attached.ts';
import {
  type Call,
  callIdOf,
  isEnding,
  type Of,
  type Outcome,
  type Pending,
  type RunEvent,
  type Source,
} from '../core/events.ts';
import type { FileData } from '../core/messages.ts';
import { preview } from '../core/ref.ts';
import { isExternal } from '../core/status.ts';
import { GUARD_DID } from '../core/unchecked.ts';
import { asText, type Json } from '../util/json.ts';
import { count, printable } from '../util/text.ts';
import type { Paint, Screen } from './screen.ts';
import { describeUsage, visibleJson } from './text.ts';

type Style = Parameters<Paint>[0];
/** How the lines of one run or subagent are shown. `isTyped` means that it answers in JSON, which is not Markdown. */
type Speaker = { gutter: string; depth: number; isTyped?: boolean };

const OUTCOMES: Record<Exclude<Outcome, 'ok' | 'rejected'>, string> = {
  error: 'failed',
  not_started: 'did not start',
  unknown: 'may or may not have taken effect',
};

const brief = (value: Json) => preview(value, 200);
const by = (event: { by?: string }) => (event.by ? ` by ${event.by}` : '');

/** Prints the events of a run and of its subagents to a screen. */
export class EventPrinter {
  readonly #screen: Screen;
  readonly #root: string;
  readonly #options: { reasoning: boolean; echo: boolean };
  readonly #speakers = new Map<string, Speaker>();
  readonly #calls = new Map<string, Pick<Call, 'name' | 'input' | 'via'>>();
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

    switch (item.type) {
      case 'run_started':
        speaker.isTyped = item.definition.output !== undefined;
        if (item.retry) return note('dim', '↺', `goes on from where ${item.retry.run} failed`);
        if (item.fork) return note('dim', '⑂', `forked from step ${item.fork.step} of ${item.fork.run}`);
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
        this.#reply(item);
        for (const held of this.#afterReply.get(item.run) ?? []) note(...held);
        return void this.#afterReply.delete(item.run);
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
      case 'tool_started':
        if (item.child) this.#addSubagent(item.child, item.name, speaker.depth + 1);
        note('cyan', '●', `${item.name} ${brief(this.#calls.get(item.call)?.input ?? {})}`);
        return screen.busy(
          isExternal(this.#calls.get(item.call) ?? {}) ? `Waiting for ${item.call} in Temporal…` : 'Working…',
        );
      case 'tool_progress':
        return screen.progress(
          screen.paint('dim', printable(`… ${nameOf(item.call)}: ${brief(item.update)}`)),
          `${speaker.gutter}  `,
        );
      case 'tool_finished':
        for (const source of item.sources ?? []) this.#sources.set(source.source, source);
        if (item.outcome === 'ok' && this.#calls.get(item.call)?.via === 'handoff') return;
        if (item.outcome === 'ok') note('green', '  ✓', `${item.name} → ${brief(item.output)}`);
        else if (item.outcome !== 'rejected') {
          note('red', '  ✗', `${item.name} ${OUTCOMES[item.outcome]}: ${brief(item.output)}`);
        }
        return void this.#calls.delete(item.call);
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
        return note('magenta', '  ◆', `memory: ${item.key} = ${brief(item.value)}${by(item)}`);
      case 'memory_removed':
        return note('magenta', '  ◆', `memory: ${item.key} removed`);
      case 'run_stopping':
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
    this.#calls.set(callIdOf(pending), { ...this.#calls.get(callIdOf(pending)), name: tool, input: parsed ?? input });
    this.#note(run, 'yellow', '?', `${tool} ${need[kind]}${until}${reason ? `. ${reason}` : ''}`);
    if (kind === 'memory') return;
    const show = (text: string) => this.#screen.line(text, `${this.#speaker(run).gutter}  `);
    show(visibleJson(input));
    if (parsed !== undefined) show(`It runs as ${visibleJson(parsed)}`);
    for (const file of files) {
      const text =
        isText(file) && typeof file.data === 'string' ? `: ${visibleJson(textOfFile(file as FileData))}` : '';
      show(`With the file ${visibleJson(file.name ?? file.mediaType)}${text}`);
    }
    for (const message of messages) show(`With the message ${visibleJson(message)}`);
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
    screen.gap();
    if (this.#sources.size > 0) screen.line(screen.paint('bold', 'Sources'));
    for (const { source, title } of this.#sources.values()) {
      this.#note(ending.run, 'dim', '•', title ? `${title} (${source})` : source);
    }
    if (this.#sources.size > 0) screen.gap();
    for (const text of ending.unread ?? []) this.#note(ending.run, 'yellow', '!', `Came too late: ${asText(text)}`);

    const state = ending.type === 'run_failed' ? `failed with ${ending.code}` : ending.type.slice('run_'.length);
    const totals = `${state} · ${count(ending.steps, 'step')} · ${describeUsage(ending.usage)}`;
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

  #addSubagent(run: string, name: string, depth: number): void {
    const nth = (this.#subagentCounts.get(name) ?? 0) + 1;
    this.#subagentCounts.set(name, nth);
    const label = printable(nth > 1 ? `${name} ${nth}` : name);
    this.#speakers.set(run, { depth, gutter: this.#screen.paint('dim', `${'  '.repeat(depth)}${label} │ `) });
  }

  #speaker(run: string): Speaker {
    if (!this.#speakers.has(run)) this.#speakers.set(run, { gutter: '', depth: 0 });
    return this.#speakers.get(run)!;
  }
}

// Looks for a request that a provider accepts, after it has turned one down. The words of its error decide only what is
// tried first, so a server with words of its own is repaired too.
import type { ModelRequest } from '../../agents/adapter.ts';
import type { Model } from '../../agents/model.ts';
import { isCompaction, isWorkaround, type Repair, type Workaround } from '../../core/repairs.ts';
import { isRepairable, ModelError } from '../../integrations/models/errors.ts';
import { hasUnusualNames } from '../../integrations/models/property-names.ts';
import { knownWorkarounds } from '../../integrations/models/servers.ts';
import { alternating, MAX_TOOLS } from '../../integrations/models/workarounds.ts';

/** The most repaired requests that one model is sent after a refusal. */
const MAX_REPAIRS = 6;

type Rule = {
  /** Words in an error that point to this repair. */
  hint?: RegExp;
  /** Whether a workaround would change this request. */
  fits?: (request: ModelRequest, model: Model) => boolean;
  /** It could itself be refused, or lose token counts, so it is tried only if the error points to it. */
  needsHint?: boolean;
};

const FORMAT = /format|json.?(schema|mode)|structured|mime.?type|grammar/i;
const FILES = /(?<![a-z])(image|file|pdf|document|media)|: 413\b/i;
const isChat = (_: ModelRequest, { provider }: Model) => provider === 'compatible';
const chatOnly = (hint: RegExp): Rule => ({ hint, fits: isChat, needsHint: true });
const hasChatFormat = (request: ModelRequest, model: Model) =>
  isChat(request, model) && !!request.output && (request.answerNow ?? request.tools.length === 0);

/** In the order in which they are tried, which is from the least loss to the most. */
const RULES: Partial<Record<Repair, Rule>> = {
  no_reasoning_summary: {
    hint: /summar/i,
    fits: (_, { provider, effort = 'none' }) => provider === 'openai' && effort !== 'none',
  },
  no_format_with_tools: {
    hint: /(json|format).*(tool|function)|(tool|function).*(json|format)/i,
    fits: (request, model) => hasChatFormat(request, model) && request.tools.length > 0,
    needsHint: true,
  },
  json_object: { hint: FORMAT, fits: hasChatFormat, needsHint: true },
  format_in_prompt: {
    hint: FORMAT,
    fits: (request, model) => (isChat(request, model) ? hasChatFormat(request, model) : !!request.output),
  },
  thought_signature: chatOnly(/thought.?signature/i),
  reasoning_content: chatOnly(/reasoning_content/i),
  short_call_ids: chatOnly(/call.?id/i),
  max_completion_tokens: chatOnly(/max_completion_tokens/i),
  no_stream_options: chatOnly(/stream_options/i),
  plain_property_names: { hint: /propert/i, fits: hasUnusualNames },
  no_read_more: { hint: /tools|functions/i, fits: ({ tools }) => tools.length === MAX_TOOLS + 1 },
  alternate_roles: {
    hint: /role|alternat/i,
    fits: ({ messages }) => alternating(messages).some((message, index) => message !== messages[index]),
  },
  reset_workarounds: {},
  drop_reasoning: { hint: /signature|thinking|reasoning|encrypted/i },
  calls_as_text: { hint: /signature|reasoning|call.?id/i },
  drop_old_files: { hint: FILES },
  drop_files: { hint: FILES },
  drop_unanswered: {},
  compact: {},
  compact_all: {},
};

/** What is being asked, in a form that can be built again with repairs. */
export interface Question {
  /** The workarounds that each model has needed earlier in the conversation, by the model's name. */
  learned: Record<string, Workaround[]>;
  /** The request with these edits and this compaction. */
  request(repairs: Repair[]): ModelRequest | Promise<ModelRequest>;
  /**
   * Whether an edit or a compaction is worth trying, on top of the repairs in `kept`. If this is unset, only the
   * workarounds that an error points to are tried.
   */
  allows?(repair: Repair, kept: Repair[], error: ModelError): boolean;
}

/**
 * How far a search may go. `quick`: only workarounds that the error points to. `lossless`: anything that leaves the
 * model all of the conversation's content.
 */
export type Reach = 'quick' | 'lossless' | 'any';

/** Errors are compared without the words that hold digits, since counts and request ids differ each time. */
const complaintOf = ({ message }: ModelError) => message.replace(/\S*\d\S*/g, '');

/** The search for one model. It can be taken up again with a longer reach. */
export class Search {
  readonly first: ModelError;
  /** The error that remains after the repairs in `#kept`. */
  #error: ModelError;
  readonly #model: Model;
  readonly #question: Question;
  /** Repairs that changed the provider's complaint. Each has probably mended one of several faults. */
  #kept: Repair[] = [];
  readonly #tried: Set<Repair>;
  #left = MAX_REPAIRS;
  /** The model has a workaround that another server, under the same model name, could refuse. */
  readonly #mayBeOutdated: boolean;

  constructor(model: Model, question: Question, learned: Workaround[], error: ModelError) {
    [this.#model, this.#question, this.first, this.#error] = [model, question, error, error];
    this.#tried = new Set([...knownWorkarounds(model), ...learned]);
    this.#mayBeOutdated = learned.some((workaround) => RULES[workaround]?.needsHint);
  }

  /** Calls `ask` with one set of repairs after another. Gives its first result, or undefined if all were refused. */
  async run<Result>(reach: Reach, ask: (repairs: Repair[]) => Promise<Result>): Promise<Result | undefined> {
    for (let next; this.#left > 0 && (next = await this.#next(reach));) {
      this.#left--;
      for (const repair of next) this.#tried.add(repair);
      const repairs = [...this.#kept, ...next];
      try {
        return await ask(repairs);
      } catch (error) {
        if (!(error instanceof ModelError && isRepairable(error))) throw error;
        // Giving up a workaround that is still needed changes the complaint too, and for the worse.
        if (next.includes('reset_workarounds')) continue;
        if (complaintOf(error) !== complaintOf(this.#error)) [this.#kept, this.#error] = [repairs, error];
      }
    }
    return undefined;
  }

  /** The error to report if no repair was accepted. A second complaint may be the one that the user has to act on. */
  failure(): ModelError {
    const { first } = this;
    if (complaintOf(first) === complaintOf(this.#error)) return first;
    return new ModelError(first.kind, `${first.message}\nAfter a repair: ${this.#error.message}`, first);
  }

  /** The repairs to add next, if any are left. */
  async #next(reach: Reach): Promise<Repair[] | undefined> {
    const request = await this.#question.request(this.#kept);
    const error = this.#error;
    const isHinted = (repair: Repair) =>
      isCompaction(repair) ? error.kind === 'overflow' : !!RULES[repair]?.hint?.test(error.message);
    const fitting = (Object.keys(RULES) as Repair[]).filter((repair) => {
      const { fits, needsHint } = RULES[repair]!;
      if (this.#kept.includes(repair) || (needsHint && !isHinted(repair))) return false;
      if (repair === 'reset_workarounds') return reach !== 'quick' && this.#mayBeOutdated && error.kind !== 'overflow';
      if (fits) return error.kind !== 'overflow' && fits(request, this.#model);
      const isLossless = repair === 'drop_reasoning' || repair === 'calls_as_text';
      if (isLossless && error.kind === 'overflow') return false;
      return (
        (reach === 'any' || (reach === 'lossless' && isLossless)) && this.#question.allows?.(repair, this.#kept, error)
      );
    });
    const untried = fitting.filter((repair) => !this.#tried.has(repair));
    const hinted = untried.find(isHinted);
    if (reach === 'quick') return hinted && [hinted];

    // A server that has one message for every fault gives no sign of progress, so the last try has all that may help.
    if (this.#left === 1 || untried.length === 0) {
      this.#left = 1;
      const isCovered = (repair: Repair) => repair === 'compact' && fitting.includes('compact_all');
      const all = fitting.filter(
        (repair) => !RULES[repair]!.needsHint && repair !== 'reset_workarounds' && !isCovered(repair),
      );
      return all.length > 1 || all.some((repair) => untried.includes(repair)) ? all : undefined;
    }
    if (hinted) return [hinted];
    return untried.some(isWorkaround) ? untried.filter(isWorkaround) : untried.slice(0, 1);
  }
}

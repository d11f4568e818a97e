import type { Of, RunEvent } from '../../core/events.ts';
import { type Delta, stepSource } from '../../store/live.ts';

/**
 * What a reader has been given of one step. `unsure` means that it has reconnected, and may already hold some of the
 * text.
 */
type Shown = { attempt: number; text: string; reasoning: string; unsure?: boolean };

const MAX_EARLY = 200;

/** The step or call that an event begins or ends. */
export function sourceOf(event: RunEvent): string | undefined {
  if (event.type === 'tool_started' || event.type === 'tool_finished') return event.call;
  const isOfStep =
    event.type === 'step_started' || event.type === 'model_replied' || event.type === 'model_interrupted';
  return isOfStep ? stepSource(event.run, event.step) : undefined;
}

/**
 * The live channel may lose or repeat deltas. This corrects them for one reader, so that a step's deltas since its last
 * `attempt_withdrawn` add up exactly to its reply.
 */
export class DeltaFilter {
  readonly #open = new Map<string, Shown>();
  /** The progress of calls that started inside the model's activity, and are not in the log yet. */
  #early: Of<Delta, 'tool_progress'>[] = [];

  /** `underWay` are the steps and calls that began before the point where the reader starts. */
  constructor(underWay: string[]) {
    for (const source of underWay) this.#open.set(source, { attempt: 0, text: '', reasoning: '', unsure: true });
  }

  *delta(source: string, delta: Delta): Generator<Delta, void, void> {
    const shown = this.#open.get(source);
    if (!shown && delta.type === 'tool_progress') this.#early = [...this.#early.slice(1 - MAX_EARLY), delta];
    if (!shown) return;
    if (delta.type === 'tool_progress') return yield delta;
    if (delta.type === 'attempt_withdrawn') return yield* withdraw(shown, delta);
    // An earlier attempt, whose worker was taken for dead, may still be sending.
    if (delta.attempt < shown.attempt) return;
    if (delta.attempt > shown.attempt) yield* withdraw(shown, delta);
    shown.attempt = delta.attempt;
    shown[delta.type === 'text_delta' ? 'text' : 'reasoning'] += delta.text;
    yield delta;
  }

  /** The progress that came before its call's `tool_started`, which goes after that event. */
  *after(event: RunEvent): Generator<Delta, void, void> {
    if (event.type !== 'tool_started') return;
    yield* this.#early.filter(({ call }) => call === event.call);
    this.#early = this.#early.filter(({ call }) => call !== event.call);
  }

  /** The deltas that the reader still lacks, which go before `event`. */
  *before(event: RunEvent): Generator<Delta, void, void> {
    const source = sourceOf(event);
    if (source === undefined) return;
    const shown = this.#open.get(source) ?? { attempt: 0, text: '', reasoning: '', unsure: true };
    this.#open.delete(source);
    if (event.type.endsWith('_started')) this.#open.set(source, { attempt: 0, text: '', reasoning: '' });
    if (event.type !== 'model_replied' && event.type !== 'model_interrupted') return;

    const { run, step, attempt } = event;
    const whole = {
      reasoning: event.type === 'model_replied' ? (event.reasoning ?? '') : shown.reasoning,
      text: event.text,
    };
    const agrees = whole.text.startsWith(shown.text) && whole.reasoning.startsWith(shown.reasoning);
    if (!agrees || attempt !== shown.attempt) yield* withdraw(shown, event);
    for (const kind of ['reasoning', 'text'] as const) {
      const text = whole[kind].slice(shown[kind].length);
      if (text) yield { type: `${kind}_delta`, run, step, attempt, text };
    }
  }
}

function* withdraw(shown: Shown, { run, step }: { run: string; step: number }): Generator<Delta, void, void> {
  if (shown.unsure || shown.text || shown.reasoning) yield { type: 'attempt_withdrawn', run, step };
  Object.assign(shown, { text: '', reasoning: '', unsure: false });
}

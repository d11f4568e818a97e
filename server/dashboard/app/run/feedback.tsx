// The thumbs under a run that has ended, with a comment, and what other people said of the run.
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Run } from '../../../../client/run.ts';
import type { RunSummary } from '../../../../client/summaries.ts';
import { type Feedback, MAX_COMMENT, POSITIVE_FROM } from '../../../../core/feedback.ts';
import { useAccess } from '../access.ts';
import { SaveCase } from '../evals/save-case.tsx';
import { isOpen } from '../format.ts';
import { useAction, useDraft } from '../hooks.ts';
import { Icon } from '../ui/icon.tsx';
import { Time } from '../ui/labels.tsx';
import { Problem } from '../ui/page.tsx';

const THUMBS = [
  { icon: 'up', tone: 'good', label: 'Good answer', score: 1 },
  { icon: 'down', tone: 'bad', label: 'Bad answer', score: 0 },
] as const;

export const thumbOf = (score: number) => THUMBS[score >= POSITIVE_FROM ? 0 : 1];

type Said = Pick<Feedback, 'score' | 'comment'>;

export function Rating({ run, summary }: { run: Run; summary: RunSummary }) {
  const { sender } = useAccess();
  const { feedback = [] } = summary;
  const stored = feedback.find(({ by }) => by === sender.by);
  // What was just saved shows until the summary has caught up, so that a second click acts on it.
  const [saved, setSaved] = useState<{ said?: Said }>();
  useLayoutEffect(() => setSaved(undefined), [stored?.at]);
  const own = saved ? saved.said : stored;
  const [draft, setDraft] = useDraft<string | null>(`comment ${run.id}`, null);
  const { on, busy, error } = useAction();
  const box = useRef<HTMLTextAreaElement>(null);
  if (isOpen(summary) || summary.parent) return null;

  async function save(said?: Said) {
    await run.feedback({ score: null, ...said, ...sender });
    setSaved({ said });
  }
  async function toggle(thumb: (typeof THUMBS)[number]) {
    if (!own || thumbOf(own.score) !== thumb) return save({ score: thumb.score, comment: own?.comment });
    await save();
    // Taking back a score deletes its comment, so the comment is kept as a draft for the next thumb.
    if (own.comment) setDraft((typed) => typed ?? own.comment);
  }
  function edit(): void {
    setDraft(own?.comment ?? '');
    requestAnimationFrame(() => box.current?.focus());
  }
  const submit = on(async () => {
    const sent = draft!;
    await save({ score: own!.score, comment: sent.trim() || undefined });
    setDraft((typed) => (typed === sent ? undefined : typed));
  });

  return (
    <div class="rating" role="group" aria-label="Feedback">
      <div class="thumbs">
        {THUMBS.map((thumb) => (
          <button
            class={`plain square ${thumb.tone}`}
            aria-label={thumb.label}
            title={thumb.label}
            aria-pressed={own !== undefined && thumbOf(own.score) === thumb}
            onClick={on(() => toggle(thumb))}
          >
            <Icon name={thumb.icon} />
          </button>
        ))}
        {own && draft === null && (
          <button class="plain" onClick={edit}>
            {own.comment ? 'Edit comment' : 'Add a comment'}
          </button>
        )}
        <SaveCase summary={summary} />
      </div>
      {own && draft !== null && (
        <form class="stack tight" onSubmit={submit}>
          <textarea
            ref={box}
            aria-label="Comment"
            placeholder={own.score >= POSITIVE_FROM ? 'What was good?' : 'What was wrong?'}
            maxLength={MAX_COMMENT}
            value={draft}
            onInput={({ currentTarget }) => setDraft(currentTarget.value)}
          />
          <div class="actions">
            <button type="button" onClick={() => setDraft(undefined)}>
              Discard
            </button>
            <button class="primary" disabled={busy}>
              Save comment
            </button>
          </div>
        </form>
      )}
      <Problem error={error} />
      {own?.comment && draft === null && <p class="remark verbatim">{own.comment}</p>}
      {feedback.map((one) => one !== stored && <Remark key={one.by} {...one} />)}
    </div>
  );
}

function Remark({ score, comment, by = 'Someone', at }: Feedback) {
  const { icon, tone, label } = thumbOf(score);
  return (
    <div class="remark">
      <small class={tone}>
        <Icon name={icon} />
        <span>
          {by} · {Number.isInteger(score) ? label : `Score ${score}`} · <Time at={at} />
        </span>
      </small>
      {comment && <p class="verbatim">{comment}</p>}
    </div>
  );
}

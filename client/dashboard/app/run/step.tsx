import { totalTokens } from '../../../../workflows/usage.ts';
import { compact, dollars, duration } from '../format.ts';
import { Fold } from '../ui/fold.tsx';
import { Icon } from '../ui/icon.tsx';
import { Markdown } from '../ui/markdown.tsx';
import { Value } from '../ui/value.tsx';
import { CallCard } from './call.tsx';
import { useScene } from './conversation.tsx';
import { Note } from './event.tsx';
import type { Step } from './thread.ts';

export function StepBlock({ step, abandoned }: { step: Step; abandoned?: boolean }) {
  const { run, stretch, open, onFork } = useScene();
  const { reply, interrupted } = step;
  const draft = abandoned ? undefined : stretch.draft(step);
  const text = (reply ?? interrupted ?? draft)?.text ?? '';
  const reasoning = (reply ?? draft)?.reasoning;
  // A reader that reconnects is told to start the step again too, and then hears the same words.
  const withdrawn = draft?.withdrawn.filter((said) => !said.startsWith(text) && !text.startsWith(said));
  const writing = open && !reply && !interrupted && !abandoned;

  return (
    <article class={writing ? 'step writing' : 'step'} aria-label={`Step ${step.step}`} aria-busy={writing}>
      <header>
        <b>Step {step.step}</b>
        <span class="clip">{reply ? factsOf(step, reply) : writing ? 'Working' : 'No reply'}</span>
        {onFork && reply && !abandoned && step.run === run.id && (
          <button class="plain small" aria-label={`Fork from step ${step.step}`} onClick={() => onFork(step.step)}>
            <Icon name="fork" />
            Fork
          </button>
        )}
      </header>
      {step.failures?.map(({ error, delay }) => (
        <Note icon="alert">{`${error} Asking again after ${duration(delay)}.`}</Note>
      ))}
      {withdrawn?.map((said) => (
        <Fold summary="An attempt was withdrawn, and the model started again">
          <del class="verbatim">{said}</del>
        </Fold>
      ))}
      {reasoning && (
        <Fold summary="Reasoning" open={writing && !text}>
          <Markdown text={reasoning} />
        </Fold>
      )}
      {reply?.output === undefined ? (
        text && <Markdown text={text} />
      ) : (
        <div class="card padded">
          <Value run={run} value={reply.output} />
        </div>
      )}
      {interrupted && !reply && <Note icon="stop">The reply was cut off here.</Note>}
      {reply?.fault && <Note icon="alert">This reply was not accepted: {reply.fault.message}</Note>}
      {reply?.warnings?.map((warning) => (
        <Note icon="alert">{warning}</Note>
      ))}
      {step.calls.map((story) => (
        <CallCard key={story.id} story={story} />
      ))}
    </article>
  );
}

function factsOf({ startedAt }: Step, { model, at, usage, estimated, attempt }: NonNullable<Step['reply']>): string {
  const tokens = `${estimated ? 'about ' : ''}${compact(totalTokens(usage))} tokens`;
  const cost = usage.cost === null ? 'cost unknown' : dollars(usage.cost);
  return [model, duration(at - startedAt), tokens, cost, attempt > 1 && `attempt ${attempt}`]
    .filter(Boolean)
    .join(' · ');
}

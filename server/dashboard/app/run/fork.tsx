// The dialog that forks a run, and the steps that a fork kept from the original run.
import type { ComponentType } from 'preact';
import { useMemo } from 'preact/hooks';
import { hasCode } from '../../../../agents/errors.ts';
import { Run } from '../../../../client/run.ts';
import type { RunSummary } from '../../../../client/summaries.ts';
import { isAfterStep, reachesStep } from '../../../../core/events.ts';
import { useAccess } from '../access.ts';
import { useDraft, useQuery } from '../hooks.ts';
import type { IdFor } from '../ids.ts';
import { useAgents } from '../pages/agents.tsx';
import { go, link } from '../route.ts';
import { Dialog } from '../ui/dialog.tsx';
import { FieldBox } from '../ui/field.tsx';
import { Fold } from '../ui/fold.tsx';
import { Await } from '../ui/page.tsx';
import { Note } from './event.tsx';
import { seek } from './log.ts';
import { EVENTS_PER_PAGE, LogSlice } from './slice.ts';
import { type Thread, threadOf } from './thread.ts';
import { RunViewContext, useRunView } from './view.ts';

const OTHER = 'Another model';

/** `answered` is true if the step gave the final answer. A fork from such a step needs a new message. */
type Props = { run: Run; summary: RunSummary; step: number; answered: boolean; onClose: () => void };

export function ForkDialog({ run, summary, step, answered, onClose }: Props) {
  const { me } = useAccess();
  const [message, setMessage] = useDraft(`fork ${run.id} ${step}`, '');
  const [chosen, setChosen] = useDraft(`fork model ${run.id} ${step}`, '');
  const [other, setOther] = useDraft(`fork other ${run.id} ${step}`, '');
  const models = useAgents().data?.find(({ id }) => id === (summary.holder ?? summary.agent))?.models ?? [];
  async function fork(idFor: IdFor) {
    const options = {
      step,
      message: message || undefined,
      model: (chosen === OTHER ? other.trim() : chosen) || undefined,
    };
    const made = await run.fork({ ...options, id: idFor(`fork ${run.id}`, options) });
    for (const set of [setMessage, setChosen, setOther]) set('');
    go('runs', made.id);
  }
  return (
    <Dialog title={`Fork from step ${step}`} verb="Start fork" act={fork} onClose={onClose}>
      <p>A new run goes on from the end of this step. No earlier tool runs again, and this run stays as it is.</p>
      <FieldBox field={{ label: 'Message', kind: 'text', required: answered }} text={message} onText={setMessage} />
      <label class="field">
        <span>Model</span>
        <select aria-label="Model" value={chosen} onChange={({ currentTarget }) => setChosen(currentTarget.value)}>
          <option value="">The agent's own</option>
          {[...new Set(me.admin ? [...models, OTHER] : models)].map((model) => (
            <option>{model}</option>
          ))}
        </select>
      </label>
      {chosen === OTHER && (
        <FieldBox
          field={{ label: 'Its name', kind: 'text', required: true, hint: 'openai/ID or anthropic/ID' }}
          text={other}
          onText={setOther}
        />
      )}
    </Dialog>
  );
}

/** `Entries` renders the steps. It is passed in because it also renders this component. */
type Source = { run: string; step: number; Entries: ComponentType<{ thread: Thread }> };

/** The steps that a fork kept, read from the original run's log. */
export function KeptSteps(source: Source) {
  const { run, step } = source;
  const { isQuoted } = useRunView();
  return (
    <>
      {/* A fork of a fork would otherwise load its whole line of descent. */}
      <Fold summary="The steps that this fork kept" open={!isQuoted}>
        <SourceSteps {...source} />
      </Fold>
      <Note icon="fork">
        Forked from step {step} of <a href={link('runs', run, { step: String(step) })}>an earlier run</a>. The model
        sees everything up to there.
      </Note>
    </>
  );
}

function SourceSteps({ run: id, step, Entries }: Source) {
  const { client } = useAccess();
  const run = useMemo(() => new Run(client.backend, id), [id]);
  const kept = useQuery(() => readUpTo(run, step), [id]);
  if (hasCode(kept.error, 'not_found')) return <p>The earlier run has been deleted. The model still sees them.</p>;
  return (
    <Await query={kept}>
      {({ thread, ...view }) => (
        <RunViewContext.Provider value={{ run, atEnd: true, isQuoted: true, ...view }}>
          <div class="stack">
            {view.slice.after > 0 && <p>These are the last of them. The earlier run has all.</p>}
            <Entries thread={thread} />
          </div>
        </RunViewContext.Provider>
      )}
    </Await>
  );
}

async function readUpTo(run: Run, step: number) {
  const summary = await run.status();
  const slice = new LogSlice(Math.max(0, (await seek(run, step, summary.seq)) - EVENTS_PER_PAGE / 4));
  let isReached = false;
  for await (const event of run.events({ after: slice.after, deltas: false, follow: false })) {
    const isOwn = event.run === run.id;
    if (isOwn && isReached && isAfterStep(event)) break;
    isReached ||= isOwn && reachesStep(event, step);
    slice.add(event);
  }
  const events = slice.wholeSteps(run.id, true);
  return { summary, slice, events, thread: threadOf(run.id, events) };
}

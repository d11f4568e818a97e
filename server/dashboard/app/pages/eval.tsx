// One eval, beside the version that it is compared with.
import type { ComponentChildren } from 'preact';
import { useRef } from 'preact/hooks';
import { hasCode, ignoring } from '../../../../agents/errors.ts';
import type { EvalSummary } from '../../../../client/backend.ts';
import type { Simulated } from '../../../../core/call-types.ts';
import { useAccess } from '../access.ts';
import { Cases } from '../evals/cases.tsx';
import { EvalBadge, SIMULATED, versionOf } from '../evals/labels.tsx';
import { type Compared, NO_BASELINE, useCompared } from '../evals/read.ts';
import { Scores } from '../evals/scores.tsx';
import { count, dollars, plural } from '../format.ts';
import { describeMoment } from '../overview/time.ts';
import { go, link, linkBackTo, type Query, useScrollMemory } from '../route.ts';
import { Confirm } from '../ui/dialog.tsx';
import { FactList } from '../ui/facts.tsx';
import { Icon } from '../ui/icon.tsx';
import { notify } from '../ui/notices.tsx';
import { Await, Empty, Page, Warning } from '../ui/page.tsx';

export function EvalPage({ id, query }: { id: string; query: Query }) {
  const { evals } = useAccess().client;
  const compared = useCompared(id, query.baseline);
  // The last comparison stays while another baseline loads, so that the menu keeps the focus.
  const last = useRef<Compared>(undefined);
  const shown = (last.current = compared.data ?? last.current);
  useScrollMemory(shown !== undefined);
  if (hasCode(compared.error, 'not_found')) {
    return (
      <Page title={id} within="Evals">
        <Empty icon="evals" title="There is no such eval">
          It may have been deleted. <a href={link('evals')}>Show all evals</a>
        </Empty>
      </Page>
    );
  }

  const title = shown ? `${shown.current.name} · ${versionOf(shown.current)}` : id;
  async function remove() {
    // An earlier attempt may have succeeded although its response was lost.
    await evals.delete(id).catch(ignoring('not_found'));
    notify('The eval is deleted.', { subject: title });
    location.replace(linkBackTo('evals'));
  }
  const actions = shown && (
    <Confirm label="Delete" title="Delete this eval?" verb="Delete eval" danger act={remove}>
      <p>It is ended if it is running, and is deleted with its results and its runs. This cannot be undone.</p>
    </Confirm>
  );
  return (
    <Page title={title} within="Evals" status={shown && <EvalBadge {...shown.current} />} actions={actions}>
      <Await query={{ ...compared, data: shown }}>
        {(found) => (
          <div class="stack loose" aria-busy={!compared.data}>
            <Verdict {...found} />
            <Versions {...found} query={query} />
            <Scores {...found} />
            <Cases {...found} query={query} />
          </div>
        )}
      </Await>
    </Page>
  );
}

function Verdict({ current: { state, problems, finished, cases, repeat }, isBaselineGone }: Compared) {
  const progress = `${count(finished)} of ${count(cases * repeat)} tries have a result`;
  return (
    <>
      {state === 'failed' && (
        <div class="callout bad">
          <Icon name="alert" />
          <p>{problems.join(' ')}</p>
        </div>
      )}
      {state === 'stopped' && <Warning>This eval was stopped. {progress}.</Warning>}
      {state === 'running' && (
        <label class="progress">
          <progress max={cases * repeat} value={finished} />
          <small>{progress}</small>
        </label>
      )}
      {isBaselineGone && <Warning>The baseline in this link does not exist. Choose another.</Warning>}
    </>
  );
}

function Versions({ current, baseline, others, query }: Compared & { query: Query }) {
  const choices = baseline && !others.some(({ id }) => id === baseline.id) ? [baseline, ...others] : others;
  const picker = (
    <select
      aria-label="Baseline"
      value={choices.some(({ id }) => id === query.baseline) ? query.baseline : (baseline?.id ?? NO_BASELINE)}
      onChange={({ currentTarget }) => go('evals', current.id, { baseline: currentTarget.value })}
    >
      <option value={NO_BASELINE}>No baseline</option>
      {choices.map((one) => (
        <option value={one.id}>
          {versionOf(one)} · {describeMoment(one.createdAt)}
        </option>
      ))}
    </select>
  );
  return (
    <div class="sides">
      {choices.length > 0 && (
        <Version role="Baseline" summary={baseline}>
          {picker}
        </Version>
      )}
      <Version role="This eval" summary={current}>
        <b class="clip">{versionOf(current)}</b>
      </Version>
    </div>
  );
}

function Version({ role, summary, children }: { role: string; summary?: EvalSummary; children: ComponentChildren }) {
  return (
    <section class="card padded stack tight version" aria-label={role}>
      <h2 class="caption">
        {role}
        {summary && <a href={link('runs', undefined, { eval: summary.id })}>See its runs</a>}
      </h2>
      <div class="spread">
        {children}
        {summary && <EvalBadge {...summary} />}
      </div>
      {summary ? <Facts {...summary} /> : <small>Choose another version to see what has changed.</small>}
    </section>
  );
}

function Facts({ agent, model, cases, repeat, failures, cost, createdAt, simulated, changes }: EvalSummary) {
  const tools = Object.entries(simulated).map(([tool, counts]) => {
    const kinds = Object.entries(counts).map(([kind, calls]) => `${SIMULATED[kind as Simulated]} × ${count(calls)}`);
    return `${tool} (${kinds.join(', ')})`;
  });
  const facts = {
    Agent: [agent, model].filter(Boolean).join(' · '),
    Started: describeMoment(createdAt),
    Cases: [
      count(cases),
      repeat > 1 && `each tried ${repeat} times`,
      failures > 0 && `${plural(failures, 'run')} failed`,
    ]
      .filter(Boolean)
      .join(', '),
    Cost: dollars(cost) + (changes ? `, against ${dollars(changes.cost)} for the stored runs` : ''),
    Changes: changes && `${count(changes.calls)} made other calls, ${count(changes.output)} gave another answer`,
    Simulated: tools.join(', '),
  };
  return <FactList facts={facts} />;
}

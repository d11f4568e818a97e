// An eval's cases. Each opens to its tries, beside those of the baseline, with links to their runs.
import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { CaseChange, EvalResult } from '../../../../client/backend.ts';
import { Run } from '../../../../client/run.ts';
import { mean, scoreText } from '../../../../core/evals/totals.ts';
import type { Json } from '../../../../util/json.ts';
import { useAccess } from '../access.ts';
import { count, dollars, gistOf, plural } from '../format.ts';
import { useDraft } from '../hooks.ts';
import { link, type Query } from '../route.ts';
import { Segments } from '../ui/filter.tsx';
import { Fold } from '../ui/fold.tsx';
import { PAGE_SIZE } from '../ui/page.tsx';
import { Value } from '../ui/value.tsx';
import { isFailed, SIMULATED } from './labels.tsx';
import type { Compared } from './read.ts';

type Case = { id: string; tries: EvalResult[]; before: EvalResult[]; worse: CaseChange[]; better: CaseChange[] };

const byCase = <Item extends { case: string }>(items: Item[] = []) => Map.groupBy(items, (item) => item.case);

/** The lists that the cases can be narrowed to. Those that are empty are left out. */
function listsOf({ current, baseline, comparison }: Compared) {
  const [before, worse, better] = [byCase(baseline?.results), byCase(comparison?.worse), byCase(comparison?.better)];
  const cases = new Map<string, Case>();
  for (const [id, tries] of byCase(current.results))
    cases.set(id, {
      id,
      tries,
      before: before.get(id) ?? [],
      worse: worse.get(id) ?? [],
      better: better.get(id) ?? [],
    });
  const all = [...cases.values()];
  const inOrderOf = (changes: Map<string, unknown>) => [...changes.keys()].flatMap((id) => cases.get(id) ?? []);
  const where = (test: (result: EvalResult) => unknown) => all.filter(({ tries }) => tries.some(test));
  return [
    { value: 'worse', label: 'Worse', cases: inOrderOf(worse) },
    { value: 'failed', label: 'Failed', cases: where(({ scores }) => Object.values(scores).some(isFailed)) },
    {
      value: 'changed',
      label: 'Changed',
      cases: where(({ changes }) => changes?.calls ?? changes?.output !== undefined),
    },
    { value: 'better', label: 'Better', cases: inOrderOf(better) },
    { value: 'all', label: 'All', cases: all },
  ].filter((list) => list.cases.length > 0);
}

export function Cases({ query, ...compared }: Compared & { query: Query }) {
  const { current, baseline } = compared;
  const lists = useMemo(() => listsOf(compared), [current, baseline]);
  // A running eval opens on the list of all cases, since the other lists come and go as results arrive.
  const [wasRunning] = useState(current.state === 'running');
  const list = lists.find(({ value }) => value === query.cases) ?? lists.at(wasRunning ? -1 : 0);
  const place = `cases ${current.id} ${baseline?.id} ${list?.value}`;
  const [shown, setShown] = useDraft(place, PAGE_SIZE);
  const erased = current.finished - current.results.length;
  return (
    <section class="stack tight" aria-label="Cases">
      <h2 class="caption">Cases</h2>
      {erased > 0 && (
        <small>{plural(erased, 'result')} had runs that were erased, and cannot be shown. The totals stay.</small>
      )}
      {list && (
        <>
          <div class="filters">
            <Segments
              {...{ section: 'evals', id: current.id, query, name: 'cases', value: list.value }}
              choices={lists.map(({ value, label, cases }) => ({ value, label: `${label} ${count(cases.length)}` }))}
            />
          </div>
          <div class="card cases">
            {list.cases.slice(0, shown).map((one) => (
              <CaseRow key={one.id} one={one} place={`case ${current.id} ${one.id}`} isCompared={Boolean(baseline)} />
            ))}
          </div>
          <div class="pager">
            {list.cases.length > shown && <button onClick={() => setShown(shown + PAGE_SIZE)}>Show more</button>}
          </div>
        </>
      )}
    </section>
  );
}

/** `place` is the key under which the tab remembers that the case is open, for when the reader comes back from a run. */
function CaseRow({ one, place, isCompared }: { one: Case; place: string; isCompared: boolean }) {
  const { tries, before } = one;
  const first = tries[0]!;
  const [isOpen, setOpen] = useDraft(place, false);
  const summary = (
    <>
      <span class="clip">{gistOf(first.input) || 'No input'}</span>
      <Marks {...one} />
    </>
  );
  return (
    <Fold kind="case" summary={summary} open={isOpen} onToggle={setOpen}>
      <dl class="facts">
        <Fact name="Input" result={first} value={first.input} />
        <Fact name="Expected" result={first} value={first.expected} />
      </dl>
      <div class="sides">
        {isCompared && (
          <Side title="Baseline">
            {before.map((result) => (
              <Try result={result} isRepeated={before.length > 1} />
            ))}
            {before.length === 0 && <small>The baseline has no result for this case.</small>}
          </Side>
        )}
        <Side title="This eval">
          {tries.map((result) => (
            <Try result={result} isRepeated={tries.length > 1} />
          ))}
        </Side>
        {first.changes && <StoredRun first={first} />}
      </div>
    </Fold>
  );
}

/** The scores that have changed, and those that fail as they did before. */
function Marks({ tries, worse, better }: Case) {
  const moved = [...worse, ...better];
  const failing = [...new Set(tries.flatMap(({ scores }) => Object.keys(scores)))].flatMap((name) => {
    const score = mean(tries.flatMap(({ scores }) => scores[name]?.score ?? []));
    return score < 1 && !moved.some(({ scorer }) => scorer === name) ? { name, score } : [];
  });
  return (
    <span class="chips">
      {moved.map(({ scorer, baseline, current }) => (
        <span class={`chip mark ${current < baseline ? 'bad' : 'good'}`}>
          {scorer} {scoreText(baseline)} → {scoreText(current)}
        </span>
      ))}
      {failing.map(({ name, score }) => (
        <span class="chip mark warn">
          {name} {scoreText(score)}
        </span>
      ))}
      {moved.length + failing.length === 0 && <small>passed</small>}
    </span>
  );
}

function Side({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="side stack" role="group" aria-label={title}>
      <h3 class="caption">{title}</h3>
      {children}
    </div>
  );
}

function Fact({ name, result, value }: { name: string; result: EvalResult; value: Json | undefined }) {
  const { backend } = useAccess().client;
  if (value === undefined) return null;
  return (
    <>
      <dt>{name}</dt>
      <dd>
        <Value run={new Run(backend, result.runs.at(-1) ?? '')} value={value} />
      </dd>
    </>
  );
}

type Call = { name: string; input: Json } & Partial<Pick<EvalResult['calls'][number], 'outcome' | 'simulated'>>;

function Calls({ calls }: { calls: Call[] }) {
  return (
    <>
      <dt>Calls</dt>
      <dd>
        {calls.length === 0 && <small>None</small>}
        {calls.map(({ name, input, outcome = 'ok', simulated }) => (
          <p>
            <code>{name}</code>{' '}
            <small>
              {[gistOf(input), outcome !== 'ok' && outcome.replace('_', ' '), simulated && SIMULATED[simulated]]
                .filter(Boolean)
                .join(' · ')}
            </small>
          </p>
        ))}
      </dd>
    </>
  );
}

function Try({ result, isRepeated }: { result: EvalResult; isRepeated: boolean }) {
  const { repeat, output, failure, calls, scores, runs, steps, cost } = result;
  return (
    <dl class="facts try">
      <Fact name="Answer" result={result} value={output} />
      <Fact name="Failure" result={result} value={failure} />
      <Calls calls={calls} />
      <dt>Scores</dt>
      <dd>
        {Object.entries(scores).map(([name, score]) => (
          <p>
            <span class={`chip mark ${score.score === null ? 'quiet' : isFailed(score) ? 'bad' : 'good'}`}>
              {name} {scoreText(score.score)}
            </span>{' '}
            <small>
              {[!failure && (score.error ?? score.reason), score.modelLabelled && '(model-labelled)']
                .filter(Boolean)
                .join(' ')}
            </small>
          </p>
        ))}
      </dd>
      <dt>{isRepeated ? `Try ${repeat}` : 'Run'}</dt>
      <dd class="chips">
        {runs.map((run, index) => (
          <a href={link('runs', run)}>{runs.length > 1 ? `Open run ${index + 1}` : 'Open the run'}</a>
        ))}
        <small>
          {plural(steps, 'step')} · {dollars(cost)}
        </small>
      </dd>
    </dl>
  );
}

/** A backtest's result holds the stored run's answer and calls only where they differ from its own. */
function StoredRun({ first }: { first: EvalResult }) {
  const { output = first.output, calls = first.calls, cost } = first.changes!;
  return (
    <Side title="The stored run">
      <dl class="facts">
        <Fact name="Answer" result={first} value={output ?? undefined} />
        <Calls calls={calls.map(({ name, input }) => ({ name, input }))} />
        <dt>Run</dt>
        <dd class="chips">
          <a href={link('runs', first.source)}>Open the stored run</a>
          <small>{dollars(cost)}</small>
        </dd>
      </dl>
    </Side>
  );
}

// The parts of a run's page that only a flow has: its maps, its input and output, and the notice that its code has changed.
import type { ComponentChildren } from 'preact';
import type { Progress } from '../../../../core/call-types.ts';
import type { Json } from '../../../../util/json.ts';
import { count, plural } from '../format.ts';
import { Fold } from '../ui/fold.tsx';
import { Warning } from '../ui/page.tsx';
import { Value } from '../ui/value.tsx';
import type { CallRecord, MapRecord } from './thread.ts';
import { useRunView } from './view.ts';

/** A map with more calls than this shows only those that have failed or are open, and folds the rest. */
const MOST_SHOWN = 12;

export function ProgressBar({ name, done, total }: Progress) {
  return (
    <div class="map-progress">
      <code class="clip">{name}</code>
      <progress aria-label={name} value={done} max={total} />
      <small>
        {count(done)} of {count(total)}
      </small>
    </div>
  );
}

type MapProps = MapRecord & { renderCall: (record: CallRecord) => ComponentChildren };

export function MapCard({ progress, calls, renderCall }: MapProps) {
  const { slice, atEnd } = useRunView();
  const failed = calls.filter(({ finished }) => finished && finished.outcome !== 'ok');
  const open = calls.filter(({ finished }) => !finished);
  const shown = new Set(calls.length > MOST_SHOWN ? [...failed, ...open].slice(0, MOST_SHOWN) : calls);
  const rest = calls.filter((record) => !shown.has(record));
  const scope = slice.after > 0 || !atEnd ? ' in this part of the run' : '';
  return (
    <section class="map stack tight" aria-label={`Map ${progress?.name ?? ''}`}>
      {progress && <ProgressBar {...progress} />}
      {[...shown].map(renderCall)}
      {rest.length > 0 && (
        <Fold summary={plural(rest.length, shown.size > 0 ? 'more call' : 'call') + scope}>
          <div class="stack tight">{rest.map(renderCall)}</div>
        </Fold>
      )}
    </section>
  );
}

export function FlowValue({ title, value }: { title: 'Input' | 'Output'; value: Json }) {
  const { run } = useRunView();
  if (value === null || (title === 'Input' && JSON.stringify(value) === '{}')) return null;
  return (
    <section class="card padded stack tight">
      <h3 class="caption">{title}</h3>
      <Value run={run} value={value} />
    </section>
  );
}

export function DivergedNotice({ diverged }: { diverged?: string }) {
  if (!diverged) return null;
  return (
    <Warning>{diverged} The run goes on once a worker has code that agrees. Deploy that, or cancel the run.</Warning>
  );
}

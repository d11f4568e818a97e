// The card for one tool call, with its input, approval and result.
import type { ComponentChildren } from 'preact';
import type { Call, Outcome } from '../../../../core/call-types.ts';
import { argumentOf, itemOf } from '../../../../core/flow-text.ts';
import type { Pending } from '../../../../core/pending.ts';
import { isExternal } from '../../../../core/status.ts';
import { asText, type Json } from '../../../../util/json.ts';
import { toolCallId } from '../../../../workflows/contract.ts';
import { SIMULATED } from '../evals/labels.tsx';
import { duration, gistOf } from '../format.ts';
import { link } from '../route.ts';
import { Attachments } from '../ui/attachments.tsx';
import { Fold } from '../ui/fold.tsx';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Badge, type Tone } from '../ui/labels.tsx';
import { Warning } from '../ui/page.tsx';
import { Value } from '../ui/value.tsx';
import { Changed, Decision, Note } from './event.tsx';
import type { CallRecord } from './thread.ts';
import { useRunView } from './view.ts';

const OUTCOMES: Record<Outcome, [Tone, string]> = {
  ok: ['good', 'done'],
  error: ['bad', 'error'],
  rejected: ['bad', 'rejected'],
  not_started: ['quiet', 'not run'],
  unknown: ['warn', 'outcome unknown'],
};

export const NEEDS: Record<Pending['kind'], string> = {
  approval: 'needs approval',
  response: 'needs a response',
  memory: 'needs a value',
};

const WAITS: Partial<Record<NonNullable<Call['via']>, IconName>> = {
  sleep: 'clock',
  caller: 'sessions',
  provide: 'memories',
};

function statusOf({ call, finished, waiting, started, child }: CallRecord, atEnd: boolean): [Tone, string] {
  if (finished?.outcome === 'not_started' && call?.flow && call.via && WAITS[call.via]) return ['quiet', 'stopped'];
  if (finished) return OUTCOMES[finished.outcome];
  if (!atEnd) return ['quiet', 'continues later'];
  if (waiting) return ['warn', NEEDS[waiting.kind]];
  if (started && call?.via === 'sleep')
    return [
      'quiet',
      `until ${new Date(call.flow!.until!).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' })}`,
    ];
  return started || child ? ['busy', 'running'] : ['quiet', 'queued'];
}

/** Says where in Temporal the user's own workflow or activity is. An activity is shown on the page of its workflow. */
function External({ call: { id, via, flow } }: { call: Call }) {
  const { url } = useRunView().summary;
  const key = flow?.key ?? id;
  return (
    <p>
      This is the Temporal {via} <code>{key}</code>.{' '}
      {url && (
        <a href={new URL(via === 'workflow' ? key : toolCallId(id), url).href} target="_blank" rel="noreferrer">
          Open in Temporal
        </a>
      )}
    </p>
  );
}

/** `children` is the subagent's conversation, if the call started one. */
export function CallCard({ record, children }: { record: CallRecord; children: ComponentChildren }) {
  const { run, slice, atEnd } = useRunView();
  const { call, changed, decision, started, finished, child } = record;
  const edited =
    (decision?.type === 'approval_granted' ? (decision.parsed ?? decision.input) : undefined) ??
    (changed?.edited ? changed.parsed : undefined);
  const given = call?.flow ? argumentOf(call) : call?.input;
  const input = edited ?? changed?.parsed ?? given;
  const item = call && itemOf(call)?.item;
  const waitIcon = call?.flow && call.via && WAITS[call.via];
  const hasResult = !finished?.empty && !(call?.via === 'provide' && finished?.outcome === 'ok');
  const whyNotRun = finished?.outcome === 'not_started' && asText(finished.output);
  const progress = slice.progress.get(record.id);
  const [tone, status] = statusOf(record, atEnd);

  // A call with no input, such as a flow's step, shows its result instead.
  const gist = input === '' && finished && hasResult ? `→ ${gistOf(finished.output)}` : gistOf(progress ?? input ?? '');

  const summary = (
    <>
      <Icon name={waitIcon ?? (child || call?.agent ? 'agents' : 'tool')} />
      <code>{(call ?? started ?? finished)?.name ?? record.waiting?.tool ?? 'An earlier call'}</code>
      {item && <small>item {item}</small>}
      <span class="clip gist">{gist}</span>
      {edited !== undefined && <Badge tone="quiet">edited</Badge>}
      {finished?.simulated && <Badge tone="warn">{SIMULATED[finished.simulated]}</Badge>}
      {started && finished && <small>{duration(finished.at - started.at)}</small>}
      <Badge tone={tone}>{status}</Badge>
    </>
  );
  const part = (title: string, value: Json | undefined) =>
    value !== undefined && (
      <section class="stack tight">
        <h3 class="caption">{title}</h3>
        <Value run={run} value={value} />
      </section>
    );
  return (
    <Fold kind="call card" summary={summary} open={child ? !finished && !item : finished?.outcome === 'unknown'}>
      {finished?.outcome === 'unknown' && (
        <Warning>
          This call started, and nobody can tell whether it took effect. Check before you let it run again.
        </Warning>
      )}
      {finished?.simulated && <Note icon="evals">This run is part of an eval, and the tool did not really run.</Note>}
      {whyNotRun && <Note icon="stop">{whyNotRun}</Note>}
      {!child && given !== '' && part(edited === undefined || call?.flow ? 'Input' : 'Input from the model', given)}
      {!hasResult && given === '' && (
        <small>{call?.via === 'provide' ? 'It took the value provided under this key.' : 'It returned nothing.'}</small>
      )}
      {part('Input as edited', edited)}
      {changed && <Changed event={changed} />}
      {decision && <Decision event={decision} />}
      {children}
      {child && <a href={link('runs', child.run)}>Open this subagent's run</a>}
      {started && call && isExternal(call) && !finished?.simulated && <External call={call} />}
      {part('Progress', progress)}
      {!whyNotRun &&
        hasResult &&
        (!child || finished?.outcome !== 'ok') &&
        part(finished?.by ? `Result from ${finished.by}` : 'Result', finished?.output)}
      <Attachments run={run} files={finished?.files} />
    </Fold>
  );
}

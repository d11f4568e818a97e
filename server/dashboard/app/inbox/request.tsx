// The card for one request that a run waits on: an approval, a question or a memory value.
import type { ComponentChildren } from 'preact';
import { inFull } from '../../../../client/pending.ts';
import { Run } from '../../../../client/run.ts';
import { whoDecides } from '../../../../core/approval.ts';
import type { Pending } from '../../../../core/pending.ts';
import { useAccess } from '../access.ts';
import { useQuery } from '../hooks.ts';
import { NEEDS } from '../run/call.tsx';
import { useFrozenHeight } from '../stable-layout.ts';
import { Revealed } from '../ui/hidden.tsx';
import { Icon } from '../ui/icon.tsx';
import { Time } from '../ui/labels.tsx';
import { Await, Warning } from '../ui/page.tsx';
import { Answer } from './answer.tsx';
import { Approval } from './approval.tsx';
import { type Resolution, ResolutionLine } from './resolution.tsx';

const ICONS = { approval: 'shield', response: 'sessions', memory: 'memories' } as const;

/** `root` is the run that the request is listed under. `children` say where it comes from. */
type Props = { root: string; pending: Pending; resolution?: Resolution; children?: ComponentChildren };

/** Once the request is resolved, the resolution replaces the buttons and the card keeps its size. */
export function Request({ root, pending, resolution, children }: Props) {
  const { client } = useAccess();
  const { id, kind, tool, path, reason, deadline } = pending;
  const run = new Run(client.backend, root);
  // Load the full input before showing the buttons, so that nobody decides on a shortened preview.
  const input = useQuery(() => inFull(run, pending), [id, pending.messages?.length]);
  const place = useFrozenHeight(Boolean(resolution && input.data));
  const subject = kind === 'response' && pending.schema ? path.at(-1)! : tool;
  const needs = resolution ? NEEDS[kind].replace('needs', 'needed') : NEEDS[kind];
  return (
    <section
      class={`request card anchored ${resolution ? 'settled' : ''}`}
      aria-label={`${subject} ${needs}`}
      {...place}
    >
      <header>
        <Icon name={ICONS[kind]} />
        <h2>
          <code>
            <Revealed text={subject} />
          </code>{' '}
          {needs}
          {whoDecides(pending)}
        </h2>
        <small>
          {path.join(' › ')}
          {deadline && !resolution && [' · expires ', <Time at={deadline} />]}
        </small>
      </header>
      <div class="padded" tabindex={resolution && 0}>
        <fieldset class="stack" disabled={Boolean(resolution)}>
          {children}
          {reason && <Warning>{reason}</Warning>}
          <Await query={input}>
            {(whole) =>
              kind === 'approval' ? (
                <Approval run={run} pending={whole} />
              ) : (
                <Answer run={run} pending={{ ...pending, schema: whole.schema }} input={whole.parsed ?? whole.input} />
              )
            }
          </Await>
        </fieldset>
      </div>
      <div role="status">{resolution && <ResolutionLine {...resolution} />}</div>
    </section>
  );
}

// One thing that a run waits for.
import type { ComponentChildren } from 'preact';
import type { Pending } from '../../../../workflows/events.ts';
import { isObject, type Json } from '../../../../workflows/json.ts';
import { Run } from '../../../run.ts';
import { useAccess } from '../access.ts';
import { useQuery } from '../hooks.ts';
import { NEEDS } from '../run/call.tsx';
import { Revealed } from '../ui/hidden.tsx';
import { Icon } from '../ui/icon.tsx';
import { Time } from '../ui/labels.tsx';
import { Await } from '../ui/page.tsx';
import { Answer } from './answer.tsx';
import { Approval } from './approval.tsx';

const ICONS = { approval: 'shield', response: 'sessions', memory: 'memories' } as const;

/** `root` is the run that the request is listed under. `children` say where it comes from. */
type Props = { root: string; pending: Pending; children?: ComponentChildren };

export function Request({ root, pending, children }: Props) {
  const { client } = useAccess();
  const { id, kind, tool, path, reason, deadline } = pending;
  const run = new Run(client.backend, root);
  // Nobody is asked to decide on a preview: the buttons come with the whole input.
  const input = useQuery(() => loadInput(run, pending.input), [id]);
  return (
    <section class="request card" aria-label={`${tool} ${NEEDS[kind]}`}>
      <header>
        <Icon name={ICONS[kind]} />
        <h2>
          <code>
            <Revealed text={tool} />
          </code>{' '}
          {NEEDS[kind]}
        </h2>
        <small>
          {path.join(' › ')}
          {deadline && [' · expires ', <Time at={deadline} />]}
        </small>
      </header>
      <div class="padded stack">
        {children}
        {reason && (
          <div class="callout warn">
            <Icon name="alert" />
            <p>{reason}</p>
          </div>
        )}
        <Await query={input}>
          {(whole) =>
            kind === 'approval' ? (
              <Approval run={run} id={id} input={whole} editable={!isFork(whole)} />
            ) : (
              <Answer run={run} pending={pending} input={whole} />
            )
          }
        </Await>
      </div>
    </section>
  );
}

/** A fork asks with its source's input and its own message, and neither can be edited. */
function isFork(input: Json): input is { forkOf: Json; message: Json } {
  return isObject(input) && Object.keys(input).toSorted().join() === 'forkOf,message';
}

async function loadInput(run: Run, input: Json): Promise<Json> {
  if (!isFork(input)) return run.load(input);
  return { forkOf: await run.load(input.forkOf), message: await run.load(input.message) };
}

export const keyOf = ({ id, kind }: Pending) => `${kind} ${id}`;

// The panel beside a run's conversation.
import type { ComponentChildren } from 'preact';
import type { Run } from '../../../../client/run.ts';
import type { RunSummary } from '../../../../client/summaries.ts';
import type { Source } from '../../../../core/content.ts';
import type { RunEvent } from '../../../../core/events.ts';
import type { Json } from '../../../../util/json.ts';
import { count, dollars, duration, isOpen } from '../format.ts';
import { link } from '../route.ts';
import { FactList } from '../ui/facts.tsx';
import { Fold } from '../ui/fold.tsx';
import { ExternalLink, Time } from '../ui/labels.tsx';
import { Value } from '../ui/value.tsx';
import { ProgressBar } from './flow.tsx';
import type { Log } from './log.ts';
import type { Thread } from './thread.ts';
import { Timeline } from './timeline.tsx';

/** On a narrower screen the panel is above the conversation, and starts folded. */
const BESIDE = matchMedia('(width >= 1120px)');

export function Details({ run, summary, log, thread }: { run: Run; summary: RunSummary; log: Log; thread: Thread }) {
  const events = log.events.filter((event) => event.run === run.id);
  const scope = log.slice?.after || !log.atEnd ? 'in the steps shown' : undefined;
  const [memory, sources] = [memoryOf(events), sourcesOf(events)];
  const started = events.findLast((event) => event.type === 'run_started' || event.type === 'handed_off');
  return (
    <aside class="details" aria-label="Details">
      <Fold kind="panel" summary="Details" open={BESIDE.matches}>
        <Facts {...summary} />
        {isOpen(summary) && summary.progress && (
          <Section title="Progress">
            {summary.progress.map((map) => (
              <ProgressBar {...map} />
            ))}
          </Section>
        )}
        {thread.entries.some(({ kind }) => kind === 'step') && (
          <Section title="Timeline" scope={scope}>
            <Timeline thread={thread} atEnd={log.atEnd} />
          </Section>
        )}
        {memory.length > 0 && (
          <Section title="Memory" scope={scope}>
            {memory.map(({ key, value, id }) => (
              <Fold key={id} summary={<code>{key}</code>}>
                <Value run={run} value={value} />
              </Fold>
            ))}
          </Section>
        )}
        {sources.length > 0 && (
          <Section title="Sources" scope={scope}>
            {sources.map(({ source, title }) => (
              <ExternalLink to={source}>{title ?? source}</ExternalLink>
            ))}
          </Section>
        )}
        {started?.definition.instructions && (
          <Fold summary="Instructions">
            <p class="verbatim">{started.definition.instructions}</p>
          </Fold>
        )}
      </Fold>
    </aside>
  );
}

function Section({ title, scope, children }: { title: string; scope?: string; children: ComponentChildren }) {
  return (
    <section class="stack tight" aria-label={title}>
      <h2 class="caption">
        {title} <small>{scope}</small>
      </h2>
      {children}
    </section>
  );
}

function Facts(summary: RunSummary) {
  const { id, agent, holder, session, user, tenant, parent, fork, retryOf, steps, usage, createdAt, updatedAt } =
    summary;
  const cached = usage.cachedTokens > 0 ? ` (${count(usage.cachedTokens)} cached)` : '';
  const facts: Record<string, ComponentChildren> = {
    [summary.flow ? 'Flow' : 'Agent']: <a href={link('agents', agent)}>{agent}</a>,
    'Handed to': holder && <a href={link('agents', holder)}>{holder}</a>,
    Parent: parent && <a href={link('runs', parent)}>{parent}</a>,
    'Fork of': fork && (
      <a href={link('runs', fork.run, { step: String(fork.step) })}>step {fork.step} of another run</a>
    ),
    'Retry of': retryOf && <a href={link('runs', retryOf)}>a run that failed</a>,
    Eval: summary.eval && <a href={link('evals', summary.eval)}>{summary.eval}</a>,
    Session: session && <a href={link('sessions', session, { tenant })}>{session}</a>,
    User: user && <a href={link('runs', undefined, { user, tenant })}>{user}</a>,
    Tenant: tenant && <a href={link('runs', undefined, { tenant })}>{tenant}</a>,
    Started: <Time at={createdAt} />,
    Elapsed: duration((isOpen(summary) ? Date.now() : updatedAt) - createdAt),
    Steps: !summary.flow && count(steps),
    'Tokens in': count(usage.inputTokens) + cached,
    'Tokens out': count(usage.outputTokens),
    Cost: usage.cost === null ? 'unknown: a model has no price' : dollars(usage.cost),
    Id: <code class="id">{id}</code>,
  };
  return <FactList facts={facts} />;
}

function memoryOf(events: RunEvent[]) {
  const memory = new Map<string, { key: string; value: Json; id: string }>();
  for (const event of events) {
    if (event.type === 'memory_set' && !event.queued) memory.set(event.key, event);
    if (event.type === 'memory_removed') memory.delete(event.key);
  }
  return [...memory.values()];
}

function sourcesOf(events: RunEvent[]): Source[] {
  const cited = events.flatMap((event) => ('sources' in event ? (event.sources ?? []) : []));
  return [...new Map(cited.map((found) => [found.source, found])).values()];
}

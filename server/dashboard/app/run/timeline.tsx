// A bar chart of each step's time, with its tokens and cost.
import { addUsage, NO_USAGE, totalTokens, type Usage } from '../../../../core/usage.ts';
import { compact, dollars, duration } from '../format.ts';
import { StepLink } from './step.tsx';
import type { CallRecord, Entry, Step, Thread } from './thread.ts';

/** Time in the model and in tools, and what both used. Waiting for a person's approval counts as neither. */
function measure(step: Step, startedAt: number) {
  const { reply, interrupted, calls } = step;
  const end = reply ?? interrupted;
  const spans = calls.flatMap(({ started, finished }) =>
    started && finished ? [[started.at, finished.at] as const] : [],
  );
  let [tools, reached] = [0, 0];
  // Calls may overlap.
  for (const [from, to] of spans.toSorted(([a], [b]) => a - b)) {
    tools += Math.max(0, to - Math.max(from, reached));
    reached = Math.max(reached, to);
  }
  return { model: end ? end.at - startedAt : 0, tools, usage: usageOfStep(step) };
}

const sum = (parts: (Usage | undefined)[]) => parts.reduce<Usage>((total, part) => addUsage(total, part), NO_USAGE);

function usageOfStep({ reply, interrupted, calls }: Step): Usage {
  return sum([(reply ?? interrupted)?.usage, ...calls.map(usageOfCall)]);
}

/** Only a subagent that completed has its usage in its result. */
function usageOfCall({ finished, child }: CallRecord): Usage {
  return finished?.usage ?? sum(child?.entries.map(usageOfEntry) ?? []);
}

function usageOfEntry(entry: Entry): Usage | undefined {
  if (entry.kind === 'event') {
    const { event } = entry;
    return event.type === 'context_compacted' || event.type === 'output_discarded' ? event.usage : undefined;
  }
  if (entry.kind === 'message' || entry.kind === 'output') return undefined;
  if (entry.kind === 'map') return sum(entry.calls.map(usageOfCall));
  return entry.kind === 'step' ? usageOfStep(entry) : usageOfCall(entry.record);
}

/** A step that is shown only in part has no row, since its figures would be too low. */
export function Timeline({ thread, atEnd }: { thread: Thread; atEnd: boolean }) {
  const rows = thread.entries.flatMap((entry) => {
    if (entry.kind !== 'step' || entry.abandoned || entry.startedAt === undefined) return [];
    const isWhole = (entry.reply ?? entry.interrupted) && (atEnd || entry.calls.every(({ finished }) => finished));
    return isWhole ? { seq: entry.seq, step: entry.step, ...measure(entry, entry.startedAt) } : [];
  });
  if (rows.length === 0) return <small>No whole step yet.</small>;
  const longest = Math.max(1, ...rows.map(({ model, tools }) => model + tools));
  const width = (ms: number) => ({ width: `${(100 * ms) / longest}%` });
  return (
    <div class="timeline">
      <table>
        <thead>
          <tr>
            <th>Step</th>
            <th class="legend">
              <i class="model" /> Model <i class="tools" /> Tools
            </th>
            <th>Time</th>
            <th>Tokens</th>
            <th>Cost</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ seq, step, model, tools, usage }) => (
            <tr key={seq}>
              <td>
                <StepLink run={thread.run} step={step} label={`Go to step ${step}`}>
                  {step}
                </StepLink>
              </td>
              <td class="bars" title={`Model ${duration(model)}, tools ${duration(tools)}`}>
                <i class="model" style={width(model)} />
                <i class="tools" style={width(tools)} />
              </td>
              <td>{duration(model + tools)}</td>
              <td>{compact(totalTokens(usage))}</td>
              <td>{dollars(usage.cost)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

// A chart over time, of stacked bars or of lines. Each column is a link, which shows its values on hover and on focus.
import { useState } from 'preact/hooks';

/** `tone` is a class that sets the colour. A null value is one that was not measured. */
export type Series = { name: string; tone: string; values: (number | null)[] };

/** `tick` is the short form of `title`, for the axis. A column with no `href` has nothing behind it. */
export type Column = { title: string; tick: string; href?: string };

type Props = {
  label: string;
  kind: 'bars' | 'lines';
  columns: Column[];
  series: Series[];
  format: (value: number) => string;
  /** Gives the top of the axis for the highest value. The axis is also marked at half of it. */
  top: (highest: number) => number;
  /** Shown in place of the values if no column has a link. */
  empty?: string;
};

/** The lowest round number that is at least `value`, and whose half is round too. */
export function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((digit) => digit * unit >= value)! * unit;
}

export function Chart({ label, kind, columns, series, format, top, empty }: Props) {
  const valuesAt = (index: number) => series.map(({ values }) => values[index] ?? 0);
  const heights = columns.map((_, index) =>
    kind === 'bars' ? valuesAt(index).reduce((sum, value) => sum + value, 0) : Math.max(0, ...valuesAt(index)),
  );
  const highest = Math.max(0, ...heights);
  const max = top(highest || 1);
  const percent = (value: number) => `${(value / max) * 100}%`;
  const isEmpty = !columns.some(({ href }) => href);

  // The chart is one stop for Tab, and the arrow keys move between its columns.
  const [focused, setFocused] = useState(-1);
  const stop = columns[focused]?.href ? focused : columns.findLastIndex(({ href }) => href);

  return (
    <div class={`chart ${kind}`}>
      <div class="scale" aria-hidden="true">
        {[max, max / 2, 0].map((value) => (
          <span>{isEmpty ? '' : value === 0 ? '0' : format(value)}</span>
        ))}
      </div>
      <div class="plot" role="group" aria-label={label} onKeyDown={moveFocus}>
        {kind === 'lines' && <Lines series={series} max={max} />}
        {isEmpty && <p>{empty}</p>}
        {columns.map(({ title, href }, index) => {
          if (!href) return <span class="column" />;
          const shown = series.flatMap(({ name, tone, values: { [index]: value = null } }) =>
            value === null || (value === 0 && kind === 'bars' && series.length > 1) ? [] : { name, tone, value },
          );
          const spoken = shown.map(({ name, value }) => `${name} ${format(value)}`).join(', ');
          return (
            <a
              class="column"
              href={href}
              aria-label={`${title}: ${spoken}`}
              tabindex={index === stop ? 0 : -1}
              onFocus={() => setFocused(index)}
            >
              {shown.map(({ tone, value }) => (
                <i class={tone} style={{ [kind === 'bars' ? 'height' : 'bottom']: percent(value) }} />
              ))}
              <span class={`tip ${index < columns.length / 2 ? 'after' : 'before'}`}>
                <b>{title}</b>
                {shown.map(({ name, tone, value }) => (
                  <span class={`key ${tone}`}>
                    <span class="clip">{name}</span> <b>{format(value)}</b>
                  </span>
                ))}
              </span>
            </a>
          );
        })}
      </div>
      <Ticks columns={columns} />
    </div>
  );
}

function moveFocus(event: KeyboardEvent): void {
  const links = [...(event.currentTarget as HTMLElement).querySelectorAll('a')];
  const at = links.findIndex((one) => one === event.target);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: links.length - 1 }[event.key];
  if (to === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  links[to]?.focus();
}

/** A line joins the values that were measured, and passes over the columns that have none. */
function Lines({ series, max }: { series: Series[]; max: number }) {
  const pointsOf = ({ values }: Series) =>
    values.flatMap((value, index) => (value === null ? [] : `${index + 0.5},${1 - value / max}`)).join(' ');
  return (
    <svg viewBox={`0 0 ${series[0]?.values.length ?? 1} 1`} preserveAspectRatio="none" aria-hidden="true">
      {series.map((one) => (
        <polyline class={one.tone} points={pointsOf(one)} />
      ))}
    </svg>
  );
}

/** Labels up to eight columns. In a narrow chart, the style sheet hides every second label. */
function Ticks({ columns }: { columns: Column[] }) {
  const step = Math.ceil(columns.length / 8);
  return (
    <div class="ticks" aria-hidden="true">
      {columns.map(
        ({ tick }, index) =>
          index % step === 0 && <span style={{ left: `${((index + 0.5) / columns.length) * 100}%` }}>{tick}</span>,
      )}
    </div>
  );
}

export type Key = { name: string; tone: string; value: string; href?: string };

export function Legend({ keys }: { keys: Key[] }) {
  return (
    <div class="keys">
      {keys.map(({ name, tone, value, href }) => {
        const Tag = href ? 'a' : 'span';
        return (
          <Tag class={`key ${tone}`} href={href}>
            <span class="clip">{name}</span> <b>{value}</b>
          </Tag>
        );
      })}
    </div>
  );
}

/** The class for the colour of the nth series, where the series have no colours of their own. */
export const toneOf = (index: number) => `hue-${['0', '2', '4', '1', '3', 'warn', 'rest', 'bad'][index % 8]}`;

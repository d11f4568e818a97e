// Cuts a stretch of time into periods that follow the clock and the calendar of a time zone.
const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const INTERVALS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY, 28 * DAY, 364 * DAY];
const MOST_PERIODS = 36;
/** Periods are counted from a Monday, so that weeks start on one. */
const MONDAY = Date.UTC(1969, 11, 29);

/** Uses the shortest interval that gives about 36 periods or fewer. Throws if there is no such time zone. */
export function periodsOf(since: number, until: number, timeZone: string) {
  const interval = INTERVALS.find((length) => until - since <= length * MOST_PERIODS);
  if (!interval) throw new RangeError('since and until must be at most 35 years apart.');
  const offsetAt = offsetsIn(timeZone);
  const edges = [since];
  while (edges.at(-1)! < until) {
    const from = edges.at(-1)!;
    const offset = offsetAt(from);
    const next = (Math.floor((from + offset - MONDAY) / interval) + 1) * interval + MONDAY - offset;
    // If the clocks change on the way, the same local time comes earlier or later, unless the change skips that time.
    const moved = next + offset - offsetAt(next);
    const isMoved = interval > HOUR && moved > from && offsetAt(moved) === offsetAt(next);
    edges.push(Math.min(isMoved ? moved : next, until));
  }
  return { interval, periods: edges.slice(1).map((end, index) => ({ since: edges[index]!, until: end })) };
}

/** A function that says how many milliseconds the zone's clocks are ahead of UTC at a given time. */
function offsetsIn(timeZone: string) {
  const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  return (time: number) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(time)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
  };
}

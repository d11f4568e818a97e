// Decides what a terminal shows of one flow's maps. A large map is shown by its progress, and not call by call.
import type { Call, Progress } from '../core/call-types.ts';
import { itemOf } from '../core/flow-text.ts';

/** A map with more items than this is large. */
const MOST_ITEMS_SHOWN = 20;

export class Maps {
  /** By place. */
  #latest = new Map<string, Progress>();

  /** Takes the flow's latest progress. Returns the maps that deserve a line: at the start, each tenth, and the end. */
  update(progress: Progress[]): Progress[] {
    const tenth = ({ done, total }: Progress) =>
      total > MOST_ITEMS_SHOWN ? Math.floor((10 * done) / total) : Number(done === total);
    const before = this.#latest;
    this.#latest = new Map(progress.map((map) => [map.place, map]));
    return progress.filter((map) => !before.has(map.place) || tenth(map) > tenth(before.get(map.place)!));
  }

  /** Whether the call is in a large map, or in a map inside another, whose size is not known. */
  hides(call: Call): boolean {
    const { map } = itemOf(call) ?? {};
    if (map === undefined) return false;
    return (this.#latest.get(map)?.total ?? Infinity) > MOST_ITEMS_SHOWN || call.flow!.place.split('.').length > 3;
  }
}

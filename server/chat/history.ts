// Works out where a posted message belongs in its session. The client's history only says which of the session's runs
// are still on the screen. Its text is never shown to the model, because a client could forge it.
import type { RunSummary } from '../../client/summaries.ts';
import { shortHash } from '../ids.ts';

/** How many runs are read at a time. */
export const PAGE = 20;

/** Stands for a message in its run: a hash of the client's id for it, and a hash of its content. */
export function markOf({ id, text, files }: { id: string; text: string; files: Blob[] }): string {
  return `${shortHash(id)}.${shortHash(JSON.stringify([text, files.map(({ size }) => size)]))}`;
}

const idIn = ({ chat }: RunSummary) => chat?.message?.split('.')[0];

/** Whether the run answers the message with this id, in any of its wordings. */
export const isFor = (run: RunSummary, id: string) => idIn(run) === shortHash(id);

interface Posted {
  /** The client's id for the message. */
  id: string;
  /** The ids of the user's messages before it. Some clients post none. */
  earlier: string[];
  /** The id that the message's first run has. A run from release 0.1.0 has no mark, and is known by this. */
  firstRun: string;
  /** The client says that the message is not new. */
  again?: boolean;
}

/** The runs that the message replaces, newest first. `newest` is the first page of the session's runs. */
export async function replacedBy(
  posted: Posted,
  newest: RunSummary[],
  older: (before: string) => Promise<RunSummary[]>,
): Promise<RunSummary[]> {
  const earlier = new Set<string | undefined>(posted.earlier.map((id) => shortHash(id)));
  const isOwn = (run: RunSummary) => isFor(run, posted.id) || run.id === posted.firstRun;
  const later: RunSummary[] = [];
  const backTo = (isReplaced: (run: RunSummary) => boolean) => later.slice(0, later.findLastIndex(isReplaced) + 1);
  for (let page = newest; page.length > 0;) {
    for (const run of page) {
      // This run's message is on the screen, and the chat's later messages are not. The application's own runs stay.
      if (earlier.has(idIn(run))) return backTo((one) => idIn(one) !== undefined);
      later.push(run);
    }
    const isSettled = page.length < PAGE || (earlier.size === 0 && !posted.again);
    page = isSettled ? [] : await older(page.at(-1)!.cursor);
  }
  return posted.again ? backTo(isOwn) : [];
}

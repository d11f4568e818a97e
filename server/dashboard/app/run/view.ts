// The context through which every part of a conversation learns which run, and which of its events, are shown.
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Run } from '../../../../client/run.ts';
import type { RunSummary } from '../../../../client/summaries.ts';
import type { RunEvent } from '../../../../core/events.ts';
import type { LogSlice } from './slice.ts';
import type { Step } from './thread.ts';

export type RunView = {
  run: Run;
  summary: RunSummary;
  slice: LogSlice;
  /** The events that are shown. */
  events: RunEvent[];
  /** Whether the log has no events after these. */
  atEnd: boolean;
  /** Whether this run is shown inside the page of one of its forks. */
  isQuoted?: boolean;
  onFork?: (step: Step) => void;
};

export const RunViewContext = createContext<RunView | undefined>(undefined);

export const useRunView = () => useContext(RunViewContext)!;

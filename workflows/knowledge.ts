// Loads a knowledge. What there is to do lives in the store, so the history grows only by one activity a batch.
import { continueAsNew, proxyActivities, workflowInfo } from '@temporalio/workflow';

export const LOAD_WORKFLOW = 'loadKnowledge';

export type Outcome = 'added' | 'updated' | 'unchanged' | 'removed' | 'failed';

/** How many documents came to each end, and the first of those that failed. */
export type LoadReport = Record<Outcome, number> & { failures: { source: string; problem: string }[] };

export interface LoadArgs {
  name: string;
  /** Of the definition that is to be loaded. */
  fingerprint: string;
  store: string;
  recreate?: boolean;
  /** An earlier execution has listed the sources. */
  planned?: boolean;
}

export interface KnowledgeActivities {
  /** Resolves with the fingerprint of the definition that the worker has. */
  planLoad(args: LoadArgs): Promise<string>;
  /** Resolves with whether it found anything to do. */
  loadBatch(args: LoadArgs): Promise<boolean>;
  finishLoad(args: LoadArgs): Promise<LoadReport>;
}

const MAX_HISTORY_LENGTH = 200;

export async function loadKnowledge(given: LoadArgs): Promise<LoadReport> {
  const activities = proxyActivities<KnowledgeActivities>({
    summary: given.name,
    startToCloseTimeout: '6 hours',
    heartbeatTimeout: 8000,
    retry: { initialInterval: 1000, maximumInterval: 10_000, maximumAttempts: 100 },
  });
  const args = given.planned ? given : { ...given, fingerprint: await activities.planLoad(given), planned: true };
  while (await activities.loadBatch(args)) {
    if (workflowInfo().historyLength > MAX_HISTORY_LENGTH) await continueAsNew<typeof loadKnowledge>(args);
  }
  return activities.finishLoad(args);
}

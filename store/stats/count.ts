// What an append records for the statistics. An ordinary step records nothing: a run's figures go into its row when its
// status changes, and only tool errors and approvals get rows of their own.
import { sql } from 'kysely';
import type { StampedEvent } from '../../core/events.ts';
import { genericNameOf } from '../../core/flow-text.ts';
import type { RunState } from '../../core/run.ts';
import type { State } from '../../core/state.ts';
import { INVALID_CALL } from '../../core/stats.ts';
import { usageOf } from '../../core/status.ts';
import { totalTokens } from '../../core/usage.ts';
import { type Db, insertNew, type RunRow } from '../database.ts';

export type RunFigures = Pick<RunRow, 'counted' | 'failure' | 'cost' | 'tokens' | 'took'>;

/** The figures of a run that has not started. */
export const NO_FIGURES: RunFigures = { counted: 'queued', failure: null, cost: 0, tokens: 0, took: null };

export function figuresOf(run: RunRow, state: State, status: RunState): RunFigures {
  const usage = usageOf(state);
  return {
    counted: status,
    failure: status === 'failed' || status === 'terminated' ? (state.stop?.code ?? 'internal_error') : null,
    cost: usage.cost,
    tokens: Math.round(totalTokens(usage)),
    took: status === 'completed' ? Math.max(0, Math.round(state.at - run.created_at)) : null,
  };
}

/** What an append changes in the run's row. `state` and `status` are those after the append. */
export function changedFigures(run: RunRow, state: State, status: RunState): Partial<RunFigures> {
  if (status === 'running' && run.status === 'running') return {};
  // An earlier release may have appended some of this run's events, so `recount` has to read its log.
  const isPartlyCounted = state.rules === 1 || state.upgraded || run.counted !== run.status;
  return isPartlyCounted ? { counted: '' } : figuresOf(run, state, status);
}

/**
 * Records the event if it is a tool error, or if it starts or ends a wait for approval. `calls` includes the call that
 * it is about. Returns nothing for any other event, so that an ordinary step has nothing to await.
 */
export function noteIncident(tx: Db, root: RunRow, event: StampedEvent, calls: State['calls']) {
  const insert = (kind: 'tool_error' | 'approval', id: string, tool: string | null) => {
    const { agent, tenant, created_at: started_at } = root;
    const row = {
      root: root.id,
      kind,
      id,
      agent,
      tenant,
      eval: root.eval,
      started_at,
      tool,
      at: event.at,
      waited: null,
    };
    return tx.insertInto('incidents').values(row);
  };
  switch (event.type) {
    case 'tool_finished': {
      if (event.outcome !== 'error' && event.outcome !== 'unknown') return undefined;
      // The name in an invalid call is the model's own text, which must not be stored in clear.
      const call = calls.find(({ id }) => id === event.call);
      return insertNew(
        insert('tool_error', event.call, call?.problem ? INVALID_CALL : (genericNameOf(call) ?? event.name)),
      );
    }
    case 'approval_requested':
      // After a reset, the same request may be made again.
      return insert('approval', event.approval.id, null)
        .onConflict((same) => same.columns(['root', 'kind', 'id']).doUpdateSet({ at: event.at, waited: null }))
        .execute();
    case 'approval_granted':
    case 'approval_rejected':
    case 'call_changed':
      return tx
        .updateTable('incidents')
        .set({ waited: sql<number>`${event.at} - at` })
        .where('root', '=', root.id)
        .where('kind', '=', 'approval')
        .where('id', '=', event.request ?? event.call)
        .where('waited', 'is', null)
        .execute();
    default:
      return undefined;
  }
}

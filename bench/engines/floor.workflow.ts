import { proxyActivities } from '@temporalio/workflow';
import { answerTo } from '../workload.ts';

const { nothing } = proxyActivities({ startToCloseTimeout: '1m' });

/** As many empty activities as a run has model and tool calls. */
export async function read(task) {
  for (let call = 0; call < task.steps * 2 + 1; call++) await nothing();
  return answerTo(task);
}

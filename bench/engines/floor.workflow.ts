import { proxyActivities } from '@temporalio/workflow';
import { answerTo } from '../workload.ts';

const { nothing } = proxyActivities({ startToCloseTimeout: '1m' });

/** `perStep` empty activities for each step, and one for the answer. */
export async function read(task) {
  for (let call = 0; call < task.steps * task.perStep + 1; call++) await nothing();
  return answerTo(task);
}

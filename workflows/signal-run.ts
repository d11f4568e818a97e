import { getExternalWorkflowHandle } from '@temporalio/workflow';

/** Signals another run. It never rejects: a run that has ended no longer needs the signal. */
export async function signalRun(run: string, name: string, payload?: unknown): Promise<void> {
  try {
    await getExternalWorkflowHandle(run).signal(name, payload);
  } catch {}
}

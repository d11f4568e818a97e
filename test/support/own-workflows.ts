// A user's own workflows, which call agents and serve as tools.
import * as temporal from '@temporalio/workflow';
import { runAgent, signals, startAgent } from 'perdure/workflow';

const { note } = temporal.proxyActivities({ startToCloseTimeout: '1m' });

/** `padding` makes an input that is too large to be this workflow's own argument. */
export async function ask(agent, { padding, ...options }) {
  return (await runAgent(agent, padding ? { ...options, input: 'x'.repeat(padding) } : options)).output;
}

export async function steer(agent, options) {
  const run = await startAgent(agent, options);
  let status = await run.status();
  while (status.pending.length === 0) status = await temporal.sleep(50).then(run.status);
  if (options.input === 'cancel') await run.cancel();
  else await run.signal(signals.approve, { id: status.pending[0].id, by: 'shop' });
  const output = await run.result().then(
    (result) => result.output,
    (error) => error.cause.name,
  );
  return { output, states: [status.state, (await run.status()).state] };
}

/** Its first attempt fails while the run is open. */
export async function flaky(agent, options) {
  const run = await startAgent(agent, options);
  if (temporal.workflowInfo().attempt === 1) throw temporal.ApplicationFailure.retryable('Not yet');
  await note('joined');
  return (await run.result()).output;
}

/** With `input.wait`, it ends only after the signal `go`. */
export async function ship(input) {
  let go = !input.wait;
  temporal.setHandler(temporal.defineSignal('go'), () => void (go = true));
  await note(input);
  await temporal.condition(() => go);
  if (input.fail) throw temporal.ApplicationFailure.nonRetryable('Out of stock', input.fail);
  return input.size ? 'y'.repeat(input.size) : { shipped: input.order };
}

/** Has an effect, and then calls an activity that fails. With `input.wrap`, it wraps the failure in one of that type. */
export async function halfShip({ taskQueue, wrap }) {
  await note('packed');
  const options = { taskQueue, scheduleToStartTimeout: taskQueue && '1s', retry: { maximumAttempts: 1 } };
  await temporal.scheduleActivity('charge', [{}], { ...options, startToCloseTimeout: '1m' }).catch((cause) => {
    throw wrap ? temporal.ApplicationFailure.create({ message: 'Half done', type: wrap, cause }) : cause;
  });
}

// An agent on a loopback model that polices its requests, served by the shared worker.
import assert from 'node:assert/strict';
import { tool } from 'perdure';
import { afterTest, eventsOf, serve, unique } from './engine.ts';
import { modelServer } from './models.ts';
import { named } from './runs.ts';

/** Closes with the test, and fails it if a request broke a provider's rule. */
export async function checkedServer(script, options?) {
  const server = await modelServer(script, options);
  afterTest(async () => {
    await server.close();
    assert.deepEqual(server.violations, []);
  });
  return server;
}

export async function stage(script, { protocol = 'openai', settings = {}, ...options } = {}) {
  const server = await checkedServer(script);
  const defined = named({ model: server.model(protocol, settings), ...options });
  const client = await serve(defined);
  const start = (input = 'Go', more = {}) => client.start(defined, { input, ...more });
  const run = async (input?, more?) => (await start(input, more)).result();
  const lastResults = () => server.requests.at(-1).messages.filter(({ role }) => role === 'tool');
  return { server, client, agent: defined, start, run, lastResults };
}

export const call = (name, input = {}) => ({ name, input });
export const calling = (...names) => ({ calls: names.map((name) => (typeof name === 'string' ? call(name) : name)) });

/** A tool that keeps the inputs that it ran with in `calls`. */
export function spy(name, { run = () => `${name} done`, ...options } = {}) {
  const calls = [];
  const made = tool({ name, ...options, run: (input, context) => (calls.push(input), run(input, context)) });
  return Object.defineProperty(made, 'calls', { value: calls });
}

/** A promise that the test settles. It is opened when the test ends, so that nothing stays blocked on it. */
export function latch() {
  const { promise, resolve } = Promise.withResolvers();
  afterTest(() => resolve('The test is over.'));
  return { opened: promise, open: resolve };
}

export const aborted = (signal) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

export async function eventsNamed(run, type, options?) {
  return (await eventsOf(run, options)).filter((event) => event.type === type);
}

export async function outcomesOf(run, options?) {
  return (await eventsNamed(run, 'tool_finished', options)).map(({ outcome }) => outcome);
}

export const handleOf = (client, run) => client.backend.engine.temporal.workflow.getHandle(run.id ?? run);

/** Resets to the workflow task that scheduled the `nth` activity of a type. */
export async function reset(client, run, type, nth = 0) {
  const { events } = await handleOf(client, run).fetchHistory();
  const scheduled = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
  const { workflowTaskCompletedEventId } = scheduled.filter(({ activityType }) => activityType.name === type).at(nth);
  await resetTo(client, run, workflowTaskCompletedEventId);
}

/** Resets to the first workflow task after the `nth` history event of a type. */
export async function resetAfter(client, run, type, nth = 0) {
  const { events } = await handleOf(client, run).fetchHistory();
  const later = events.slice(events.indexOf(events.filter((event) => event[`${type}EventAttributes`]).at(nth)));
  await resetTo(client, run, later.find((event) => event.workflowTaskCompletedEventAttributes).eventId);
}

/** Has the run do a workflow task that changes nothing. The query waits for its end. */
export async function addTask(client, run) {
  await handleOf(client, run).signal('wake');
  await handleOf(client, run).query('status');
}

async function resetTo(client, run, workflowTaskFinishEventId) {
  const { temporal, namespace } = client.backend.engine;
  const workflowExecution = { workflowId: run.id };
  const request = { namespace, workflowExecution, workflowTaskFinishEventId, requestId: unique() };
  await temporal.workflowService.resetWorkflowExecution(request);
}

/** The histories of all executions of a run, oldest first. */
export async function historiesOf(client, run) {
  const histories = [];
  for (let runId; runId !== '';) {
    const history = await client.backend.engine.temporal.workflow.getHandle(run.id ?? run, runId).fetchHistory();
    histories.unshift(history);
    runId = history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId ?? '';
  }
  return histories;
}

/** A history as text, with its payloads decoded. */
export function historyText(history) {
  const strings = [];
  (function walk(value) {
    if (value instanceof Uint8Array) strings.push(Buffer.from(value).toString());
    else if (typeof value === 'string') strings.push(value);
    else if (value && typeof value === 'object') Object.values(value).forEach(walk);
  })(history);
  return strings.join('\n');
}

/** A one-pixel PNG, padded to `bytes`. */
export function png(bytes = 100) {
  const pixel = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
  return new File([Buffer.concat([Buffer.from(pixel, 'base64')], bytes)], 'pixel.png');
}

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { agency, anyTrip, trip } from '../../examples/saga.ts';
import { launch, projectFolder, ROOT } from '../support/cli.ts';
import { afterTest, pendingOf, serve } from '../support/engine.ts';
import { checkedServer, latch } from '../support/stage.ts';

describe('the example', () => {
  it('of a pipeline asks about the doubtful invoice', async () => {
    const { cwd, env } = await projectFolder();
    const server = await checkedServer(({ messages }) =>
      JSON.stringify({ vendor: 'Acme', cents: 1200, sure: !messages.at(-1).text.includes('smudged') }),
    );
    const options = { cwd, env: { ...env, ...server.env }, keepStdin: true };
    const script = launch(process.execPath, [join(ROOT, 'examples/pipeline.ts')], options);
    await script.said(/Globex[^]*cents \(a whole number\):/);
    script.child.stdin.end('4250\n');
    const { code, stdout, stderr } = await script;
    assert.equal(code, 0, stdout + stderr);
    assert.match(stdout, /map: 2 of 2\n\n{\n {2}"cents": 5450\n}/);
  });

  it('of a saga undoes its bookings after a failure and after a cancel', async () => {
    const client = await serve(trip, anyTrip);
    const run = await client.start(anyTrip, { input: { cities: ['Atlantis', 'Oslo', 'Rome'] } });
    await pendingOf(run);
    assert.deepEqual([...agency.booked], ['flight in Oslo', 'car in Oslo', 'hotel in Oslo']);
    await run.cancel();
    await assert.rejects(run.result(), { code: 'cancelled' });
    assert.deepEqual([...agency.booked], []);
  });

  it('of a saga finishes its clean-up if a cancel comes in the middle', async () => {
    const { cancel } = agency;
    const undoing = latch();
    afterTest(() => (agency.cancel = cancel));
    agency.cancel = () => ((agency.cancel = cancel), undoing.open(), new Promise(() => {}));
    const run = await (await serve(trip)).start(trip, { input: { city: 'Atlantis' } });
    await undoing.opened;
    await run.cancel();
    await assert.rejects(run.result(), { code: 'cancelled' });
    assert.deepEqual([...agency.booked], []);
  });
});

import assert from 'node:assert/strict';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { perdure, projectFolder, ROOT } from '../support/cli.ts';
import { pluck, unique, until } from '../support/engine.ts';
import { storeAt } from '../support/resources.ts';
import { checkedServer } from '../support/stage.ts';

/** `EVAL_CASES=500` runs the crash test at full size. */
const CASES = Number(process.env.EVAL_CASES ?? 16);

const CRASHING = `
import { appendFileSync } from 'node:fs';
import { agent, tool } from 'perdure';
import { evaluation, judge, scriptedModel } from 'perdure/testing';

const note = (...words) => appendFileSync('ledger', words.join(' ') + '\\n');
const refund = tool({ name: 'refund', approval: true, run: (_, { user }) => note(user, 'EFFECT') });
const model = scriptedModel(({ messages, output }) => {
  const user = /user-\\d+/.exec(messages[0].text)[0];
  note(user, output ? 'judge' : 'model');
  // The last case waits for the second process, so that the first cannot finish before it is killed.
  if (user === 'user-${CASES}' && !process.argv.includes('--resume')) return new Promise(() => {});
  if (output) return { output: { reason: 'Fine.', pass: true } };
  return messages.length === 1 ? { calls: [{ name: 'refund' }, { name: 'mail' }] } : 'Refunded.';
});
export default evaluation({
  agent: agent({ id: 'support', model, tools: [refund, tool({ name: 'mail', run: () => note('EFFECT') })] }),
  // The crash cuts off the stand-in of the first case.
  tools: { mail: (_, { user }) => (user !== 'user-1' || process.argv.includes('--resume') ? 'Sent' : new Promise(() => {})) },
  cases: Array.from({ length: ${CASES} }, (_, index) => ({ input: 'user-' + (index + 1), user: 'user-' + (index + 1) })),
  scorers: { noted: ({ input }) => (note(input, 'scorer'), true), kind: judge('It is kind.') },
  concurrency: 4,
});`;

const GATED = `
import { agent } from 'perdure';
import { evaluation, scriptedModel } from 'perdure/testing';

export default evaluation({
  agent: agent({ id: 'support', model: scriptedModel(() => process.env.ANSWER) }),
  cases: Array.from({ length: 6 }, (_, index) => ({ input: 'Order ' + index })),
  scorers: { right: ({ output }) => output === 'Good' },
  threshold: 0,
});`;

const stalling = (name) => `
import { agent, tool } from 'perdure';
import { evaluation, scriptedModel } from 'perdure/testing';

const isStalled = '${name}' === 'second' && !process.argv.includes('--resume');
const tools = async () => (isStalled ? (console.error('Listing'), new Promise(() => setInterval(() => {}, 1000))) : [tool({ name: 'mail', run() {} })]);
const model = scriptedModel(() => (console.error('Paid for ${name}'), 'Done'));
export default evaluation({
  agent: agent({ id: 'support', model, tools: [{ name: 'kit', tools }] }),
  tools: { mail: () => 'Sent' },
  cases: [{ input: 'Go' }],
});`;

describe('perdure eval', function () {
  this.timeout(240_000);

  it(`survives kill -9 with none of ${CASES} cases run again once finished, and no real effect`, async function () {
    this.timeout(240_000 + CASES * 2000);
    const project = await projectFolder({ 'crash.eval.ts': CRASHING });
    const ledger = join(project.cwd, 'ledger');
    const lines = () => (existsSync(ledger) ? readFileSync(ledger, 'utf8').trim().split('\n') : []);
    const first = perdure(['eval'], project);
    const isHalfWay = () => lines().filter((line) => line.endsWith('judge')).length >= CASES / 2;
    await until(
      () => isHalfWay() || assert.equal(first.child.exitCode, null, first.output.stderr),
      120_000 + CASES * 1000,
    );
    first.child.kill('SIGKILL');
    await first;

    const { evals } = await storeAt(join(project.cwd, '.perdure/store.db'));
    const [{ plan }] = await evals.list({}, true);
    const finished = new Set(pluck(await evals.results(plan.id), 'input'));
    assert.ok(finished.size >= CASES / 2 - 4 && finished.size < CASES, `${finished.size}`);
    const before = lines().length;

    const mistaken = await perdure(['eval', '--resume', '--repeat', '2'], project);
    assert.match(mistaken.stderr, /was started with another agent, model, label or repeat/);
    const { code, stdout, stderr } = await perdure(['eval', '--resume', '--max-cost', '5', '--json'], project);
    assert.equal(code, 0, stdout + stderr);
    const [{ id, scores, simulated }] = JSON.parse(stdout);
    assert.deepEqual(
      [id, scores.kind.passed, simulated],
      [plan.id, CASES, { refund: { placeholder: CASES }, mail: { standIn: CASES } }],
    );
    assert.deepEqual(
      lines()
        .slice(before)
        .filter((line) => finished.has(line.split(' ')[0])),
      [],
    );
    assert.deepEqual(
      lines().filter((line) => line.endsWith('EFFECT')),
      [],
    );
    // Only a model call that was open at the crash is made again.
    assert.ok(lines().filter((line) => /model|judge/.test(line)).length <= CASES * 3 + 4);
  });

  it('goes on after a Ctrl-C between two evals, and does not pay for the first again', async () => {
    const project = await projectFolder({ 'a.eval.ts': stalling('first'), 'b.eval.ts': stalling('second') });
    const stopped = perdure(['eval'], project);
    await stopped.said(/Listing/);
    stopped.child.kill('SIGINT');
    assert.deepEqual([(await stopped).code, stopped.output.stderr.includes('add --resume')], [130, true]);

    const { code, stdout, stderr } = await perdure(['eval', '--resume', '--json'], project);
    assert.deepEqual([code, stderr], [0, 'Paid for second\n']);
    assert.deepEqual(pluck(JSON.parse(stdout), 'state'), ['passed', 'passed']);
    assert.match((await perdure(['eval', '--resume'], project)).stderr, /no unfinished eval/);
  });

  it('lets neither a worse agent nor a model that fails become the baseline', async () => {
    const project = await projectFolder({ 'gate.eval.ts': GATED });
    const server = await checkedServer(() => ({ status: 400, error: { message: 'No such model' } }));
    const attempt = (ANSWER, flags) =>
      perdure(['eval', ...flags.split(' ')], { ...project, env: { ...project.env, ...server.env, ANSWER } });
    assert.equal((await attempt('Good', '--baseline last')).code, 0);
    for (const _ of ['first', 'second']) {
      const { code, stdout, stderr } = await attempt('Bad', '--baseline last --save baseline.json');
      assert.match(stdout, /"right" fell from 1.00 to 0.00/, stderr);
      assert.deepEqual([code, existsSync(join(project.cwd, 'baseline.json'))], [1, false]);
    }
    const misspelt = await attempt('Bad', '--against openai/gtp');
    assert.match(misspelt.stderr, /On openai.gtp, 6 of 6 runs failed.*No such model/);
    assert.notEqual(misspelt.code, 0);
  });

  it('passes the example, and fails it against its saved baseline once the agent is worse', async () => {
    const project = await projectFolder();
    const file = (name) => join(project.cwd, name);
    cpSync(join(ROOT, 'examples/evals'), project.cwd, { recursive: true });
    const edit = (from, to) =>
      writeFileSync(file('temporal.config.ts'), readFileSync(file('temporal.config.ts'), 'utf8').replace(from, to));
    edit('agents: [support]', `$&, taskQueue: '${unique()}'`);
    assert.equal((await perdure(['run', 'support', 'Where is order 9'], project)).code, 0);

    const good = await perdure(['eval', '.', 'backtest.ts', '--save', 'baseline.json'], project);
    assert.equal(good.code, 0, good.stdout + good.stderr);
    assert.match(good.stdout, /refund: 1 call got a placeholder[^]*kind +1.00 .*model-labelled[^]*got a stand-in/);
    assert.match(good.stdout, /of 1 try, 0 made other calls/);
    assert.doesNotMatch(good.stdout + readFileSync(file('baseline.json'), 'utf8'), /Paid for|Refund order|Sorry/);

    edit("'delivered' : 'lost'", "'lost' : 'delivered'");
    const bad = await perdure(
      'eval orders.eval.ts --repeat 3 --baseline baseline.json --junit out/junit.xml'.split(' '),
      project,
    );
    assert.equal(bad.code, 1, bad.stdout + bad.stderr);
    assert.match(bad.stdout, /right +1.00 +0.00 +-1.00[^]*Cases that got worse[^]*Failed. "right" scored 0, under/);
    const junit = readFileSync(file('out/junit.xml'), 'utf8');
    assert.match(junit, /<testsuite name="orders" tests="7" failures="7">[^]*careful: 0. It called refund {&#34;order/);
    assert.match((await perdure(['evals'], project)).stdout, /orders +failed[^]*refunds +passed/);
  });
});

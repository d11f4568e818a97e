import assert from 'node:assert/strict';
import { join } from 'node:path';
import { launch, projectFolder, ROOT } from '../support/cli.ts';
import { call, calling, checkedServer } from '../support/stage.ts';

async function outputOf(example, script, more = {}) {
  const { cwd, env } = await projectFolder();
  const server = await checkedServer(script);
  const ended = await launch(process.execPath, [join(ROOT, 'examples', example)], {
    cwd,
    env: { ...env, ...server.env, ...more },
  });
  assert.equal(ended.code, 0, ended.stdout + ended.stderr);
  return ended.stdout;
}

describe('the example', () => {
  it('of a one-liner runs, streams and chats', async () => {
    const stdout = await outputOf('hello.ts', ({ messages }) => `On "${messages[0].text}"`);
    assert.equal(stdout, 'On "What is a workflow?"\nOn "And an activity?"\nOn "My order number is 7."\n');
  });

  it('of an application approves and forks', async () => {
    const answer = ({ messages }) => (/French/.test(messages.at(-1).text) ? 'Remboursé.' : 'Refunded.');
    const stdout = await outputOf('application.ts', (request) =>
      request.step ? answer(request) : calling(call('refund', { order: '7', cents: 9000 })),
    );
    assert.match(stdout, /^Refunded.\n2 steps, \d+ tokens\nRemboursé.\n$/);
  });

  it('of a team gives a typed answer', async () => {
    const stdout = await outputOf('team.ts', ({ tools, step, messages }) => {
      if (tools.length === 0) return 'Mars is larger.';
      return step
        ? JSON.stringify({ publish: false, corrections: [messages.at(-1).text] })
        : calling(call('checker', { claim: 'Moon' }));
    });
    assert.equal(stdout, 'Mars is larger.\n');
  });

  it('of a hand-off stays with billing', async () => {
    const stdout = await outputOf('handoffs.ts', ({ tools, messages }) =>
      JSON.stringify(tools).includes('refund"') ? `Billing read ${messages.length}.` : calling('transfer_to_billing'),
    );
    assert.match(
      stdout,
      /desk handed off to billing[^]*Billing read 3[^]*billing has the conversation[^]*Billing read 5/,
    );
  });

  it('of guards masks a card', async () => {
    const stdout = await outputOf('guards.ts', ({ messages: [{ text }] }) => (text.includes('ALLOW') ? 'ALLOW' : text));
    assert.match(stdout, /personal-data changed the input[^]*I paid with \[card\]/);
  });

  it('of two models falls back to the second', async () => {
    const stdout = await outputOf('models.ts', ({ protocol }) =>
      protocol === 'anthropic' ? { status: 500 } : `Bonjour from ${protocol}`,
    );
    assert.equal(stdout, 'Bonjour from openai\n');
  });

  it('of an AI SDK tool calls it', async () => {
    const script = ({ step, messages }) => (step ? messages.at(-1).text : calling(call('weather', { city: 'Oslo' })));
    assert.equal(await outputOf('ai-sdk-tool.ts', script), '{"city":"Oslo","degrees":21}\n');
  });

  it("of a context uses the tenant's key", async () => {
    const script = ({ step, messages, headers }) =>
      step ? `${messages.at(-1).text} ${headers.authorization}` : calling('seats');
    assert.equal(await outputOf('context.ts', script, { ACME_OPENAI_KEY: 'own' }), '1 Bearer own\n');
  });

  it("of tenants shows a refund only to its own company's manager", async () => {
    const said = await outputOf('tenants.ts', []);
    assert.equal(said, 'globex has 0 to decide.\nacme has 1 to decide.\nYour refund is on its way.\n');
  });

  it('of skills reads one', async () => {
    const script = ({ step, messages }) =>
      step ? messages.at(-1).text : calling(call('read_skill', { skill: 'refunds' }));
    assert.match(await outputOf('skills.ts', script), /^Refund an order.*\nexceptions.md\n$/s);
  });

  it("of a user's own workflows passes its tests", async () => {
    assert.match(await outputOf('temporal/test.ts', []), /pass 2/);
  });

  it('of a test passes', async () => {
    assert.match(await outputOf('agent-test.ts', []), /pass 1/);
  });
});

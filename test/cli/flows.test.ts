import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { launch, perdure, projectFolder } from '../support/cli.ts';
import { unique } from '../support/engine.ts';

const FLOW = `import { appendFileSync } from 'node:fs';
import { flow } from 'perdure';
const asker = flow({ id: 'asker', run: (_, f) => f.ask('Which code?') });
export default flow({
  id: 'coded',
  async run(_, f) {
    await f.step('note', () => appendFileSync('effects', 'once'));
    return { code: await f.call(asker) };
  },
});`;

describe('a flow in a script', () => {
  it('is shown and answered with the command, and taken up by its id after kill -9', async () => {
    const id = unique('run');
    const place = await projectFolder({
      'flow.mjs': FLOW,
      'main.mjs': `import coded from './flow.mjs';\nconsole.log((await coded.run({}, { id: '${id}' })).output);`,
      'temporal.config.ts': `import coded from './flow.mjs';\nexport default { agents: [coded] };`,
    });
    const first = launch(process.execPath, ['main.mjs'], place);
    await first.said(/Waiting for response: ask Which code\?/);
    first.child.kill('SIGKILL');
    await first;

    const second = launch(process.execPath, ['main.mjs'], place);
    const [shown, chat] = await Promise.all([perdure(['show', id], place), perdure(['chat', 'coded'], place)]);
    assert.match(shown.stdout, /● note\n[^]*│ Which code\?[^]*\nwaiting · 0 tokens/);
    assert.match(chat.stderr, /is a flow, and has no conversation/);
    assert.equal((await perdure(['respond', id, '42'], place)).code, 0);
    assert.equal((await second).stdout, "{ code: '42' }\n");
    assert.equal(readFileSync(join(place.cwd, 'effects'), 'utf8'), 'once');
  });
});

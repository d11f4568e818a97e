import assert from 'node:assert/strict';
import { join } from 'node:path';
import { agent } from 'perdure';
import { z } from 'zod';
import { readCaseFile } from '../../testing/evals/case-files.ts';
import { checkCases } from '../../testing/evals/cases.ts';
import { folderOf } from '../support/resources.ts';

const plain = agent({ id: 'plain' });
const typed = agent({
  id: 'typed',
  input: z.object({ order: z.string(), cents: z.number() }),
  output: z.object({ ok: z.boolean() }),
});

async function read(name, content, subject = plain) {
  return checkCases(await readCaseFile(join(folderOf({ [name]: content }), name), subject), subject);
}

describe('a case file', () => {
  it('gives the same cases and ids however it was saved', async () => {
    const cases = await read(
      'a.jsonl',
      '{"input":"Café, 007\\nnow","expected":"007"}\n\n{"expected":"no","input":"Hi"}',
    );
    assert.deepEqual(
      cases.map(({ id: _, ...rest }) => rest),
      [
        { input: 'Café, 007\nnow', expected: '007' },
        { input: 'Hi', expected: 'no' },
      ],
    );
    const csv = 'input,expected\n"Café, 007\nnow",007\nHi,no\n';
    for (const content of [
      csv,
      Buffer.from(`\ufeff${csv.replaceAll('\n', '\r\n')}`, 'utf16le'),
      'Refund cases;;\n\n Expected ; INPUT ;\n007;"Café, 007\nnow";\n;;\nno; Hi ;\n',
    ])
      assert.deepEqual(await read('a.csv', content), cases);
  });

  it("reads a cell as JSON only where its field or the agent's schema needs that", async () => {
    const csv = 'id,input.order,input.cents,expected,approve,metadata.note\n1,007,50,"{""ok"":true}",FALSE,12\n';
    assert.deepEqual(await read('a.csv', csv, typed), [
      { id: '1', input: { order: '007', cents: 50 }, expected: { ok: true }, approve: false, metadata: { note: '12' } },
    ]);
  });

  it('is refused, with the line, where it could be misread', async () => {
    for (const [name, content, message, subject] of [
      ['a.csv', 'input,expected\nHi,a\nHello, there,b\n', /cells of line 3 do not line up/],
      ['a.csv', 'input,expected\nHello\nthere,b\n', /cells of line 2 do not line up/],
      ['a.csv', 'input,expcted\nHi,a\n', /Column 2 is "expcted".*metadata.expcted/],
      ['a.csv', 'input,Input\nHi,a\n', /overlap/],
      ['a.csv', 'Hi,a\nHo,b\n', /needs a header/],
      ['a.csv', 'id,input\n1,Hi\n1,Ho\n', /line 3: the id "1" is taken/],
      ['a.csv', 'input,expected\n,a\n', /line 2: A case needs either input or turns/],
      ['a.csv', 'input.order;input.cents\n7;1,5\n', /line 2, input.cents \("1,5"\)/, typed],
      ['a.jsonl', '{"input":"Hi"}\n{"input":"Hi","expect":1}', /line 2: The case has no option "expect"/],
      ['a.jsonl', '{"input":"Hi","expected":12345678901234567890}', /line 1 .* too large/],
    ])
      await assert.rejects(read(name, content, subject), message);
  });
});

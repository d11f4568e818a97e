import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { DEFAULT_LIMITS } from '../../core/limits.ts';
import { NO_USAGE } from '../../core/usage.ts';
import { Stash } from '../../store/blobs.ts';
import { erase } from '../../store/deletion/erase.ts';
import { openStore } from '../../store/index.ts';
import { link } from '../../store/log/events.ts';
import { copyPrefix } from '../../store/log/fork.ts';
import { UserMemories } from '../../store/memories.ts';
import { cursorOf } from '../../store/paging.ts';
import { pluck, tempFolder, unique, until } from '../support/engine.ts';
import { postgresUrl } from '../support/postgres.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const started = {
  type: 'run_started',
  agent: 'a',
  input: 'hi',
  limits: DEFAULT_LIMITS,
  traits: {},
  path: ['a'],
  at: 1,
};
const completed = { type: 'run_completed', output: '', steps: 0, usage: NO_USAGE, at: 9 };
const note = (value, at = 2) => ({ type: 'memory_set', key: 'k', value, at });
const outcome = (output) => [{ type: 'tool_finished', call: 'c', name: 't', outcome: 'ok', output }];
const text = (words, attempt = 1) => ({ type: 'text_delta', run: 'r', step: 1, attempt, text: words });

const DATABASES = { SQLite: async () => join(tempFolder(), 'store.db'), Postgres: postgresUrl };

for (const [name, locate] of Object.entries(DATABASES)) {
  describe(`the store on ${name}`, () => {
    // Two handles stand for two processes. On SQLite they can only take turns, so races use `rivals`.
    let store, other, rivals;
    before(async () => {
      const location = await locate();
      store = await openStore(location);
      other = await openStore(location);
      rivals = name === 'SQLite' ? [store, store] : [store, other];
    });
    after(() => Promise.all([store.close(), other.close()]));

    const enqueue = (args = {}, id = unique('run'), on = store) =>
      on.runs.enqueue(id, 'first', { agent: 'a', ...args });
    const childOf = (run, on = store) =>
      enqueue({ parent: { run: run.id }, session: run.session ?? undefined }, unique(`${run.id}.`), on);
    const append = async (run, after, events, execution = 'first', on = store) =>
      (await on.log.append({ run: run.id, execution }, { store: on.id, after, events })).stored.head;
    const claim = (run, call, facts, on = store) => on.sql.write((tx) => on.claims.claim(tx, run, call, facts));
    const values = async (run) => (await store.log.read(run, 0, 10_000)).map((event) => event.value ?? event.type);
    const rowsOf = (table, column, value) =>
      store.sql.db.selectFrom(table).selectAll().where(column, '=', value).execute();

    describe('the log', () => {
      it('stores each event once, however batches repeat and overlap', async () => {
        const run = await enqueue();
        const events = [started, note('a'), note('b'), note('c')];
        const heads = await Promise.all(
          times(8, (n) => append(run, null, events.slice(0, 1 + (n % 4)), 'first', rivals[n % 2])),
        );
        assert.deepEqual(heads.slice(0, 4), heads.slice(4));
        assert.equal(await append(run, heads[0], events.slice(1, 3)), heads[2]);
        assert.deepEqual(await values(run), ['run_started', 'a', 'b', 'c']);
        assert.equal((await store.runs.get(run.id)).head, heads[3]);
      });

      it('lets a reset run branch off, and shuts the old execution out', async () => {
        const run = await enqueue();
        const fork = await append(run, null, [started]);
        const old = await append(run, fork, [note('old'), completed]);
        await assert.rejects(append(run, fork, [note('other', 3)]), { code: 'conflict' });

        const head = await append(run, fork, [note('new', 10)], 'second');
        assert.deepEqual(await values(run), ['run_started', 'old', 'run_completed', 'run_rewound', 'new']);
        assert.equal((await store.runs.get(run.id)).status, 'running');
        const chain = (await Array.fromAsync(store.log.chain(run.scope, head))).flat();
        assert.deepEqual(
          chain.map((event) => event.value ?? event.type),
          ['run_started', 'new'],
        );
        await assert.rejects(append(run, old, [note('late')]), { code: 'conflict' });
      });

      it('shuts the old execution out too if a reset had nothing to undo', async () => {
        const run = await enqueue();
        const fork = await append(run, null, [started]);
        const head = await append(run, fork, [note('new', 10)], 'second');
        await assert.rejects(append(run, fork, [note('late')]), { code: 'conflict' });
        await append(run, head, [note('newer', 11)], 'second');
        assert.deepEqual(await values(run), ['run_started', 'new', 'newer']);
      });

      it('refuses the first events of an execution that has been replaced, even if they follow the last', async () => {
        const run = await enqueue();
        const head = await append(run, null, [started]);
        const stale = { run: run.id, execution: 'stale', isReplaced: async () => true };
        await assert.rejects(store.log.append(stale, { after: head, events: [note('late')] }), { code: 'conflict' });
        await append(run, head, [note('live')]);
        assert.deepEqual(await values(run), ['run_started', 'live']);
      });

      it('gives no doubts to a retry that was erased while it opened', async () => {
        const [source, retry] = [await enqueue(), await enqueue()];
        const call = { id: 'c', name: 'pay', input: { to: 'ann' }, flow: { place: '1', hash: 'h' } };
        await store.sql.write((tx) => store.doubts.raiseUndone(tx, source, [call], []));
        await erase(store.sql, { root: retry.id, scope: retry.scope });
        await assert.rejects(store.doubts.inherit(source, retry, []), { code: 'terminated' });
        await assert.rejects(store.doubts.inheritUndone(source, retry), { code: 'terminated' });
        assert.deepEqual(await rowsOf('doubts', 'scope', retry.scope), []);
      });

      for (const v of [undefined, 2]) {
        it(`knows a repeated event of format ${v ?? 1} although it is worded otherwise`, async () => {
          const run = await enqueue();
          const first = [started, note('a')].map((event) => ({ ...event, v }));
          const head = await append(run, null, first);
          const reworded = first.map((event) => ({ added: true, ...event }));
          assert.equal(await append(run, null, reworded), head);
          await append(run, null, [...reworded, { ...note('b'), v }]);
          assert.deepEqual(await values(run), ['run_started', 'a', 'b']);
        });
      }

      it('gives an event an id that says nothing of its content', () => {
        const [one, other] = ['1234', '5678'].map((pin) => link('run', null, [{ ...note(pin), v: 2 }])[0].id);
        assert.equal(one, other);
      });

      it('refuses to read an event of a newer format', async () => {
        const run = await enqueue();
        await append(run, null, [{ ...started, v: 3 }]);
        await assert.rejects(values(run), { code: 'unavailable', message: /newer Perdure/ });
      });

      it('has no reader wait on it once it is closed', async () => {
        const closed = await openStore(await locate());
        await closed.close();
        await assert.rejects(closed.changes.wait({ root: 'r', seq: 0 }, 10), { code: 'unavailable' });
      });

      it('refuses events whose parent or run it lacks', async () => {
        await assert.rejects(append(await enqueue(), 'nowhere', [note('a')]), { code: 'store_behind' });
        await assert.rejects(append({ id: 'nobody' }, null, [started]), { code: 'store_behind' });
      });

      it('numbers the events of a run and its subagents without gaps, as a reader sees them', async () => {
        const root = await enqueue();
        const children = await Promise.all(times(5, () => childOf(root)));
        const runs = [root, ...children, await childOf(children[0])];
        const writing = runs.map(async (run, n) => {
          let head = await append(run, null, [started], 'first', rivals[n % 2]);
          for (let step = 0; step < 10; step++)
            head = await append(run, head, [note(step), note(-step)], 'first', rivals[n % 2]);
        });
        const seen = [];
        const reading = until(
          async () => seen.push(...(await store.log.read(root, seen.at(-1)?.seq ?? 0))) && seen.at(-1).seq === 147,
        );
        await Promise.all([...writing, reading]);
        assert.deepEqual(
          pluck(seen, 'seq'),
          times(147, (n) => n + 1),
        );
        assert.deepEqual(await store.log.read(root, 1e30), []);
      });

      it('keeps NUL, half an emoji and the order of keys', async () => {
        const odd = { z: 'a\0b', 'k\0': '\ud83d', a: '\udc00😀' };
        const run = await enqueue({ input: 'a\0\ud83d' });
        const stash = new Stash();
        const ref = stash.keep(odd, 0);
        await store.blobs.save(run.scope, stash);
        await append(run, null, [started, note(odd), note(ref)]);
        assert.equal(JSON.stringify(await values(run)), JSON.stringify(['run_started', odd, odd]));
      });

      it('finds nothing, and does not fail, for a name with NUL in it', async () => {
        assert.deepEqual(await store.runs.list({ agent: 'a\0', before: '1:\0' }), []);
        assert.equal(await store.log.get('run:x', '\0'), undefined);
      });

      it('undoes a write that fails, and no other', async () => {
        const [lost, kept] = [await enqueue(), await enqueue()];
        const failing = store.sql.write(async (tx) => {
          await store.log.append({ run: lost.id, execution: 'first' }, { after: null, events: [started] }, tx);
          throw new Error('no');
        });
        await Promise.all([assert.rejects(failing, /no/), append(kept, null, [started])]);
        assert.deepEqual([await values(lost), await values(kept)], [[], ['run_started']]);
      });
    });

    describe('claims', () => {
      it('gives a call to one of many', async () => {
        const [run, call] = [await enqueue(), unique()];
        const claims = await Promise.all(times(12, (n) => claim(run, call, undefined, rivals[n % 2])));
        assert.deepEqual(
          claims.sort((a, b) => a.localeCompare(b)),
          [...times(11, () => 'started'), 'won'],
        );
      });

      it('lets one outcome stand, and keeps a late result beside it', async () => {
        const [run, call] = [await enqueue(), unique()];
        await claim(run, call);
        const answers = await Promise.all(times(12, (n) => rivals[n % 2].claims.close(run, call, outcome(n))));
        assert.equal(new Set(answers.map(([fact]) => fact.output)).size, 1);
        assert.deepEqual(await store.claims.close(run, call, outcome('late'), new Stash()), answers[0]);
        assert.deepEqual(await store.claims.late(call), outcome('late'));
        assert.deepEqual(await claim(run, call), answers[0]);
      });

      it('never both runs a call and closes it as not started', async () => {
        const run = await enqueue();
        for (const call of times(20, () => unique())) {
          const [runner, closer] = await Promise.all([claim(run, call), claim(run, call, outcome('no'), rivals[1])]);
          assert.deepEqual([runner, closer], runner === 'won' ? ['won', 'started'] : [outcome('no'), outcome('no')]);
        }
      });
    });

    describe('blobs', () => {
      it('keeps a large value in its scope, and gives readers a reference to a huge one', async () => {
        const run = await enqueue();
        const stash = new Stash();
        const [large, huge] = ['x'.repeat(5000), 'é'.repeat(1_000_000)];
        const refs = [large, huge].map((value) => stash.keep(value, 100));
        await store.blobs.save(run.scope, stash);
        await append(
          run,
          null,
          refs.map((ref) => note(ref)),
        );
        assert.deepEqual(await values(run), [large, refs[1]]);
        assert.equal(await other.blobs.load(run.scope, refs[1]), huge);
        await assert.rejects(store.blobs.load('run:other', refs[0]), { code: 'store_behind' });
      });

      it('takes the same values from two writers in any order', async () => {
        const scope = unique();
        const stashes = [new Stash(), new Stash()];
        for (let n = 0; n < 30; n++) stashes.forEach((stash, side) => stash.keep(side ? 29 - n : n, 0));
        await Promise.all(stashes.map((stash, side) => rivals[side].blobs.save(scope, stash)));
        assert.equal((await rowsOf('blobs', 'scope', scope)).length, 30);
      });
    });

    describe('sessions and lists', () => {
      it('gives each run one position, though client and worker both enqueue it', async () => {
        const session = unique();
        const both = (id) => Promise.all(rivals.map((on) => enqueue({ session }, id, on)));
        const pairs = await Promise.all(times(10, () => both(unique())));
        for (const [one, two] of pairs) assert.equal(one.position, two.position);
        const queue = pairs.map(([run]) => run).sort((a, b) => a.position - b.position);
        assert.deepEqual(
          pluck(queue, 'position'),
          times(10, (n) => n + 1),
        );
        assert.equal((await store.sessions.get(session)).runs, 10);

        for (const run of queue) {
          assert.equal((await store.sessions.current(session)).id, run.id);
          await append(run, null, [started, completed]);
        }
        assert.deepEqual(pluck(await store.sessions.latest(session, 2, 6), 'position'), [5, 4]);
        await store.sessions.clear(session);
        assert.deepEqual(await store.sessions.latest(session, 2), []);
      });

      it("refuses another user's session", async () => {
        const { session } = await enqueue({ session: unique(), user: 'ann' });
        for (const user of ['bob', undefined]) await assert.rejects(enqueue({ session, user }), /another user/);
      });

      it('pages through runs of the same instant, each once', async () => {
        const agent = unique();
        const ids = (await Promise.all(times(25, () => enqueue({ agent })))).map(({ id }) => id);
        const seen = [];
        for (let page = await store.runs.list({ agent, limit: 4 }); page.length > 0;) {
          seen.push(...page.map(({ id }) => id));
          page = await store.runs.list({ agent, limit: 4, before: cursorOf(page.at(-1).created_at, page.at(-1).id) });
        }
        assert.equal(seen.length, 25);
        assert.deepEqual(new Set(seen), new Set(ids));
      });
    });

    describe('the live channel', () => {
      it("wakes a reader for another process's event or delta, and for no other run's", async () => {
        const [run, unrelated] = [await enqueue(), await enqueue()];
        const quiet = other.changes.wait({ root: run.id, seq: 0, delta: 0 }, 150);
        await append(unrelated, null, [started]);
        assert.equal(await quiet, false);

        const forEvent = other.changes.wait({ root: run.id, seq: 0 }, 20_000);
        await append(run, null, [started]);
        assert.equal(await forEvent, true);
        const forDelta = other.changes.wait({ root: run.id, seq: 1, delta: 0 }, 20_000);
        store.live.publish(run.id, 'step', text('a'));
        assert.equal(await forDelta, true);
      });

      it('shows a reader with a cursor every delta of many writers', async () => {
        const root = unique();
        const row = { root, source: 's', created_at: Date.now(), data: '{}' };
        // Batches of different sizes take their ids in one order and would finish in another.
        const writing = times(6, async (n) => {
          const rows = times(n % 2 ? 1 : 99, () => row);
          for (let round = 0; round < 40; round++)
            await rivals[n % 2].sql.writeLive((tx) => tx.insertInto('deltas').values(rows).execute());
        });
        let isWriting = true;
        const written = Promise.all(writing).finally(() => (isWriting = false));
        let [seen, cursor] = [0, 0];
        for (let isLast = false; !isLast;) {
          isLast = !isWriting;
          const items = await store.live.read(root, cursor, 20_000);
          [seen, cursor] = [seen + items.length, items.at(-1)?.id ?? cursor];
        }
        await written;
        assert.equal(seen, 40 * 300);
      });

      it('joins the text of one attempt, and drops it when its step has ended', async () => {
        const root = unique();
        for (const delta of [text('a'), text('b'), text('c', 2)]) store.live.publish(root, root, delta);
        await store.live.flush();
        assert.deepEqual(pluck(await other.live.read(root, 0), 'delta'), [text('ab'), text('c', 2)]);
        await store.live.end(root, root);
        await until(async () => (await other.live.read(root, 0)).length === 0);
      });
    });

    describe('erasing', () => {
      it('takes all of a session and nothing else, and refuses its runs afterwards', async () => {
        const fill = async () => {
          const run = await enqueue({ session: unique() });
          const child = await childOf(run);
          const stash = new Stash();
          await append(child, null, [started, note(stash.keep('large', 0))]);
          await store.blobs.save(run.scope, stash);
          await claim(child, run.id);
          await store.snapshots.put(run.scope, run.id, {});
          await new UserMemories(store.sql, 'user').change({}, { run: run.id, call: 'call' });
          store.live.publish(run.id, run.id, text('a'));
          await store.live.flush();
          return run;
        };
        const sizes = async ({ id, scope }) => {
          const byRoot = ['runs', 'events', 'claims'].map((table) => rowsOf(table, 'root', id));
          const byScope = ['sessions', 'blobs', 'snapshots'].map((table) => rowsOf(table, 'scope', scope));
          const others = [store.live.read(id, 0), rowsOf('memory_writes', 'run', id)];
          return (await Promise.all([...byRoot, ...byScope, ...others])).map((rows) => rows.length);
        };
        const [gone, kept] = [await fill(), await fill()];
        await erase(store.sql, { session: gone.session, scope: gone.scope });

        const late = new Stash();
        await store.claims.close(gone, gone.id, outcome(late.keep('late', 0)), late);
        await store.blobs.save(gone.scope, late);
        await store.snapshots.put(gone.scope, gone.id, {});
        await assert.rejects(append(gone, null, [started]), { code: 'terminated' });
        await assert.rejects(childOf(gone), { code: 'terminated' });
        await assert.rejects(enqueue({ session: gone.session }, gone.id), /was deleted/);
        assert.deepEqual(await sizes(gone), [0, 0, 0, 0, 0, 0, 0, 0]);
        assert.deepEqual(await sizes(kept), [2, 2, 1, 1, 1, 1, 1, 1]);
      });

      it('neither deadlocks with appends nor leaves what they wrote', async () => {
        for (let round = 0; round < 10; round++) {
          const root = await enqueue({ session: unique() });
          const runs = [root, ...(await Promise.all(times(3, () => childOf(root))))];
          const writing = runs.map(async (run) => {
            for (let head = null; ; await childOf(run, rivals[1]))
              head = await append(run, head, [note(1)], 'first', rivals[1]);
          });
          const refused = Promise.all(writing.map((writer) => assert.rejects(writer, { code: 'terminated' })));
          await store.changes.wait({ root: root.id, seq: round }, 20_000);
          await Promise.all([erase(store.sql, { session: root.session, scope: root.scope }), refused]);
          assert.deepEqual([await rowsOf('runs', 'root', root.id), await rowsOf('events', 'root', root.id)], [[], []]);
        }
      });

      it('spares a session that a run has joined since it was found idle', async () => {
        const run = await enqueue({ session: unique() });
        await append(run, null, [started, completed]);
        const target = { session: run.session, scope: run.scope, idleSince: Date.now() + 60_000 };
        await enqueue({ session: run.session });
        await assert.rejects(erase(store.sql, target), { code: 'conflict' });
        assert.equal((await values(run)).length, 2);
      });
    });

    it('gives a fork one copy of its past, which outlives the source', async () => {
      const source = await enqueue();
      const stash = new Stash();
      const step = (n) => [
        { type: 'step_started', step: n, at: 3 },
        { type: 'model_replied', step: n, text: stash.keep(`reply ${n}`, 0), calls: [], usage: NO_USAGE, at: 4 },
      ];
      await append(source, null, [started, { type: 'turn_started', at: 2 }, ...step(1), ...step(2)]);
      await store.blobs.save(source.scope, stash);
      const [from, target] = [await store.runs.get(source.id), await enqueue()];
      await assert.rejects(copyPrefix(store.sql, from, 3, target), /no step 3/);
      const [head, again] = await Promise.all(rivals.map(({ sql }) => copyPrefix(sql, from, 1, target)));
      assert.equal(again, head);

      await erase(store.sql, { root: source.id, scope: source.scope });
      const past = (await Array.fromAsync(store.log.chain(target.scope, head))).flat();
      assert.deepEqual(
        past.map((event) => event.text ?? event.type),
        ['run_started', 'turn_started', 'step_started', 'reply 1'],
      );
      assert.deepEqual(await values(target), []);
    });

    it('is made once by processes that start together', async () => {
      const program = `
        const { openStore } = await import(${JSON.stringify(import.meta.resolve('../../store/index.ts'))});
        await new Promise((go) => setTimeout(go, process.argv[2] - Date.now()));
        const store = await openStore(process.argv[1]);
        console.log(store.id);
        await store.close();`;
      const args = ['--input-type=module', '--eval', program, await locate(), String(Date.now() + 1500)];
      const outputs = await Promise.all(times(4, () => promisify(execFile)(process.execPath, args)));
      assert.match([...new Set(outputs.map(({ stdout }) => stdout))].join(''), /^[0-9a-f]{12}\n$/);
    });

    it('refuses a schema from a newer release', async () => {
      const location = await locate();
      const newer = await openStore(location);
      await newer.sql.write((tx) => tx.updateTable('meta').set({ value: '99' }).where('key', '=', 'version').execute());
      await newer.close();
      await assert.rejects(openStore(location), /from a newer Perdure: its schema is version 99/);
    });
  });
}

// With a key, neither the ids nor the search index give content away.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { sql } from 'kysely';
import { agent, knowledge } from 'perdure';
import { connect } from 'perdure/client';
import { scriptedModel } from 'perdure/testing';
import { rekey } from '../../engine/encryption/rekey.ts';
import { runIdFor } from '../../server/ids.ts';
import { Keyring } from '../../store/encryption/keyring.ts';
import { openStore } from '../../store/index.ts';
import { digest } from '../../util/hash.ts';
import { rawStore } from '../support/cli.ts';
import { newKey, pluck, project, unique, worker } from '../support/engine.ts';
import { apiOver } from '../support/http.ts';
import { vectorOf } from '../support/knowledge.ts';
import { postgresUrl, query } from '../support/postgres.ts';
import { folderOf, storeAt } from '../support/resources.ts';
import { png } from '../support/stage.ts';

const echo = agent({ id: 'echo', model: scriptedModel(['Done']) });
const rowsOf = async (client, text) => (await sql.raw(text).execute(client.backend.engine.store.sql.db)).rows;

/** Those of `texts` that are in any row on Postgres, or in any byte of the files on SQLite. */
async function foundIn(config, texts) {
  const stdout = await rawStore(config);
  assert.ok(stdout.includes('knowledge_documents'));
  return texts.filter((text) => stdout.includes(text));
}

/** FTS5 leaves out what a word shares with the one before it, so each is looked for by its end. */
const NOTES = { 'a.md': '# Pets\n\nThe dog bit a quokkazork.', 'b.md': 'The car hit a xylophonk.' };
const WORDS = ['okkazork', 'lophonk'];

function notes() {
  const embedded = [];
  const embed = async (texts) => (embedded.push(...texts), texts.map((text) => vectorOf(text)));
  const root = folderOf(NOTES);
  const sources = Object.keys(NOTES).map((path) => ({ path, metadata: { file: path } }));
  const docs = knowledge({ name: 'docs', sources, embedder: { id: 'words', embed }, autoLoad: false });
  return { embedded, config: { root, agents: [agent({ knowledge: docs })] } };
}

async function assertSearchable(client) {
  const found = async (...args) => (await client.knowledge.search('docs', ...args)).map(({ source }) => source);
  assert.deepEqual(await found('quokkazorks', { mode: 'keyword' }), ['a.md']);
  assert.deepEqual(await found('automobile', { mode: 'vector' }), ['b.md', 'a.md']);
  assert.deepEqual(await found('dog', { filter: { file: 'b.md' } }), ['b.md']);
}

async function hashesIn(client) {
  const columns = ['key', 'origin', 'hash'].map((column) => `${column} from knowledge_documents`);
  const all = [...columns, 'label from knowledge_labels', 'fingerprint from knowledge'].join(' union select ');
  return (await rowsOf(client, `select ${all}`)).map(({ key }) => key);
}

for (const kind of ['SQLite', 'Postgres']) {
  const projectOf = async (config?) =>
    project({ ...config, ...(kind === 'Postgres' && { store: await postgresUrl() }) });

  describe(`a key on ${kind}`, () => {
    it('gives processes that start together the same ids, and another store other ones', async () => {
      const [keyring, one, other] = [new Keyring(newKey()), await projectOf(), await projectOf()];
      const stores = await Promise.all([one, one, one, one, other].map(({ store }) => openStore(store, keyring)));
      const ids = stores.map((store) => store.sql.codec.digest('1234'));
      await Promise.all(stores.map((store) => store.close()));
      assert.deepEqual([new Set(ids.slice(0, 4)).size, new Set([...ids, digest('1234')]).size], [1, 3]);
    });

    it("keys the id of a chat's run, and knows a post from before the key", async () => {
      const [config, chat] = [await projectOf({ agents: [echo] }), unique()];
      async function idsAfter(settings, texts) {
        const { client, stop } = await worker({ ...config, ...settings });
        const { send, close } = await apiOver(client);
        for (const text of texts) {
          const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text }] }];
          assert.equal((await send('POST /agents/echo/chat', { body: { id: chat, messages } })).status, 200);
        }
        const ids = (await client.list()).map(({ id }) => id);
        await close().then(stop);
        return ids;
      }
      const plainId = (text) => runIdFor({}, JSON.stringify(['echo', chat, 'm', text]));
      assert.deepEqual(await idsAfter({}, ['1234']), [plainId('1234')]);
      const [keyed, ...older] = await idsAfter({ encryptionKey: newKey() }, ['1234', '5678', '5678']);
      assert.deepEqual(older, [plainId('1234')]);
      assert.notEqual(keyed, plainId('5678'));
    });

    it('knows a repeated start from before the key and across a rotation, with no plain hash left of it', async () => {
      const [old, fresh, config] = [newKey(), newKey(), await projectOf({ agents: [echo] })];
      const [before, after] = [unique(), unique()];
      const start = (client, id, input = 'x'.repeat(40_000)) => client.start(echo, { id, input, files: [png()] });
      const hashesOf = async (client, id) => {
        const run = `select fingerprint from runs where id = '${id}'`;
        const rows = await rowsOf(client, `${run} union all select id from blobs where scope = 'run:${id}'`);
        return rows.map(({ fingerprint }) => fingerprint);
      };

      await using clear = await connect(config);
      await start(clear, before);
      const plain = await hashesOf(clear, before);
      await using keyed = await connect({ ...config, encryptionKey: old });
      await start(keyed, before);
      await start(keyed, after);
      const stored = await hashesOf(keyed, after);
      assert.deepEqual([stored.length, stored.filter((hash) => plain.includes(hash))], [3, []]);
      await assert.rejects(start(clear, after), { code: 'unavailable', message: /key that this process lacks/ });

      const running = await worker({ ...config, encryptionKey: [fresh, old] });
      for (const id of [before, after]) await (await running.client.get(id)).result();
      assert.deepEqual((await rekey(running.client.backend.engine)).runs, []);
      assert.deepEqual(await foundIn(config, [plain[0]]), []);

      await using rotated = await connect({ ...config, encryptionKey: fresh });
      for (const id of [before, after]) {
        assert.equal((await start(rotated, id)).id, id);
        await assert.rejects(start(rotated, id, 'y'.repeat(40_000)), { code: 'conflict' });
      }
    });

    it('keeps words, their order, vectors and plain hashes out of the index', async () => {
      const config = await projectOf({ ...notes().config, encryptionKey: newKey() });
      const { client } = await worker(config);
      await client.knowledge.load('docs');
      await assertSearchable(client);
      assert.deepEqual(await foundIn(config, [...WORDS, 'a.md', digest('a.md'), digest('["file","a.md"]')]), []);

      const [{ data }] = await rowsOf(client, 'select data from knowledge_sealed_vectors');
      assert.ok(!Buffer.from(data).includes(Buffer.alloc(8)), 'A bag of words is mostly zeros.');
      if (kind === 'SQLite')
        await rowsOf(client, 'create virtual table places using fts5vocab(knowledge_words_1, instance)');
      const places = await rowsOf(
        client,
        kind === 'SQLite'
          ? 'select doc as id, term from places order by doc, offset'
          : 'select id, lexeme as term from knowledge_words, unnest(words) order by id, positions',
      );
      const passages = [...Map.groupBy(places, ({ id }) => id).values()].map((some) => some.map(({ term }) => term));
      assert.deepEqual([passages.length, passages], [2, passages.map((terms) => terms.toSorted())]);
    });

    for (const [what, rebuild] of Object.entries({
      rekey: (client) => rekey(client.backend.engine),
      'rekey beside a load': (client) => Promise.all([rekey(client.backend.engine), client.knowledge.load('docs')]),
      'a load': async (client) => assert.equal((await client.knowledge.load('docs')).unchanged, 2),
    })) {
      it(`searches an index from before the key, which ${what} makes blind without the embedder`, async () => {
        const { embedded, config: given } = notes();
        const config = await projectOf(given);
        const before = await worker(config);
        await before.client.knowledge.load('docs');
        const telling = [...WORDS, ...(await hashesIn(before.client))];
        assert.deepEqual(await foundIn(config, telling), telling);
        await before.stop();

        await using behind = await connect(config);
        const { client } = await worker({ ...config, encryptionKey: newKey() });
        await assertSearchable(client);
        embedded.length = 0;
        await rebuild(client);
        assert.deepEqual(embedded, []);
        await assertSearchable(client);
        assert.deepEqual(await foundIn(config, telling), []);
        assert.deepEqual(pluck(await rowsOf(client, 'select name from knowledge'), 'name'), ['docs']);
        await assert.rejects(behind.knowledge.search('docs', 'dog'), /needs a key that this process lacks/);
      });
    }

    it('stays searchable wherever a rebuild is cut off, and finishes it later', async () => {
      const config = await projectOf(notes().config);
      const before = await worker(config);
      await before.client.knowledge.load('docs');
      await before.stop();
      await using client = await connect({ ...config, encryptionKey: newKey() });
      const { engine } = client.backend;
      for (let allowed = 0, done = false; !done; allowed++) {
        let left = allowed;
        const write = (work) => (left-- > 0 ? engine.store.sql.write(work) : Promise.reject(new Error('Cut off')));
        const cut = { ...engine, store: { ...engine.store, sql: { ...engine.store.sql, write } } };
        done = await rekey(cut).then(Boolean, (error) => (assert.equal(error.message, 'Cut off'), false));
        await assertSearchable(client);
      }
      assert.deepEqual(await foundIn(config, WORDS), []);
    });
  });
}

describe('the keyword index on SQLite', () => {
  it('forgets the words of a document that was replaced or removed', async () => {
    const filler = Array.from({ length: 300 }, (_, n) => [`docs/${n}.md`, `note ${randomBytes(2000).join('a ')}`]);
    const root = folderOf({ 'docs/a.md': 'quokkazork', 'docs/b.md': 'xylophonk', ...Object.fromEntries(filler) });
    const config = await project({
      root,
      agents: [agent({ knowledge: knowledge({ name: 'docs', sources: ['docs'] }) })],
    });
    const { client } = await worker(config);
    await client.knowledge.load('docs');
    assert.deepEqual(await foundIn(config, WORDS), WORDS);

    folderOf({ 'docs/a.md': 'dog' }, root);
    rmSync(`${root}/docs/b.md`);
    await client.knowledge.load('docs');
    assert.deepEqual(await foundIn(config, WORDS), []);
    assert.equal((await client.knowledge.search('docs', 'dog'))[0].source, 'docs/a.md');
  });
});

describe('the keyword index on Postgres', () => {
  it('has no unmerged entries after a load, which would make a search read the whole table', async () => {
    const store = await postgresUrl();
    const { client } = await worker(await project({ ...notes().config, store }));
    await client.knowledge.load('docs');
    const unmerged = await query(
      store,
      "select gin_clean_pending_list('perdure.knowledge_words_by_word')::int as pages",
    );
    assert.deepEqual(unmerged, [{ pages: 0 }]);
  });
});

describe('pgvector', () => {
  const USE = 'create table embeddings (embedding vector(3))';

  async function loaded(store) {
    const running = await worker(await project({ ...notes().config, store }));
    await running.client.knowledge.load('docs');
    await assertSearchable(running.client);
    return running;
  }

  it('is installed where the application can use it', async () => {
    const store = await postgresUrl();
    await loaded(store);
    await query(store, USE);
  });

  it('is found in a schema that is not on the search path, and left there', async () => {
    const store = await postgresUrl();
    await query(store, 'create schema "My tools"; create extension vector schema "My tools"');
    await loaded(store);
    await query(store, `select '[1]'::"My tools".vector`);
  });

  it('is moved out of Perdure’s schema, under a worker that is using it', async () => {
    const store = await postgresUrl();
    const { client } = await loaded(store);
    await query(store, 'alter extension vector set schema perdure');
    await assertSearchable(client);
    await assert.rejects(query(store, USE), /type "vector" does not exist/);
    await storeAt(store);
    await query(store, USE);
    await assertSearchable(client);
  });
});

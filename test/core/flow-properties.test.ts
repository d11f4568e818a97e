// Random flows on the pure core, with a random world in place of Temporal, the workers and the people.
import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { defineFlow } from '../../agents/flow.ts';
import { finish } from '../../core/calls.ts';
import { decide, nextDeadline, tasksOf } from '../../core/decide.ts';
import { evolve } from '../../core/evolve.ts';
import { FLOW_LIMITS } from '../../core/limits.ts';
import { accept } from '../../core/signals.ts';
import { initialState } from '../../core/state.ts';
import { pendingOf } from '../../core/status.ts';
import { hashOf, Instance, Stale } from '../../engine/flow/instance.ts';

const leaf = fc.constantFrom('step', 'step', 'step', 'sleep', 'ask', 'waitFor').map((kind) => ({ kind }));
const { program } = fc.letrec((tie) => ({
  program: fc.oneof(
    { maxDepth: 4, depthSize: 'large' },
    leaf,
    fc.record({
      kind: fc.constantFrom('each', 'all', 'race', 'map', 'catch', 'finally', 'if'),
      parts: fc.array(tie('program'), { minLength: 2, maxLength: 4 }),
    }),
  ),
}));

/** Every name holds what the flow has seen last, so a result that is handed over out of turn changes the later calls. */
function flowOf(root) {
  return defineFlow({
    id: 'random',
    async run(_, f) {
      let latest = 0;
      const leaves = {
        step: () => f.step(`after ${latest}`, () => assert.fail('The world gives the results.')),
        sleep: () => f.sleep(1 + (latest % 5)).then(() => latest + 1),
        ask: () => f.ask(`After ${latest}?`).then(Number),
        waitFor: () => f.waitFor(`key ${latest % 2}`),
      };
      const branches = {
        each: (parts) => parts.reduce(async (before, part) => [...(await before), await run(part)], []),
        all: (parts) => Promise.all(parts.map(run)),
        race: (parts) => Promise.race(parts.map(run)),
        map: (parts) => f.map(parts, run, { concurrency: 2 }),
        catch: ([first, second]) => run(first).catch(() => run(second)),
        finally: ([first, second]) => run(first).finally(() => run(second)),
        if: ([first, ...others]) => run(first).then(() => run(others[latest % others.length])),
      };
      const run = async ({ kind, parts }) => (parts ? branches[kind](parts) : (latest = await leaves[kind]()));
      return run(root);
    },
  });
}

const VIA = { sleep: 'sleep', ask: 'caller', waitFor: 'provide' };

/** Plays a flow to its end. `dice` decides what the world does, and `drops` when a worker lacks the function. */
async function play(flow, dice: number[], drops: () => boolean) {
  const roll = (sides) => (dice.shift() ?? 0) % sides;
  const log = [];
  let [state, now, ids, cache] = [initialState('run'), 1, 0, undefined];

  function emit(events) {
    for (const event of events)
      state = evolve(state, log[log.push({ ...event, at: now, v: 2, id: `${log.length}` }) - 1]);
    return events.length > 0;
  }

  async function load() {
    if (!cache || drops()) cache = { own: new Instance(flow, { run: 'run', context: {} }), read: 0 };
    try {
      while (cache.read < log.length) await cache.own.apply(structuredClone(log[cache.read++]));
      return cache.own;
    } catch (error) {
      if (!(error instanceof Stale)) throw error;
      cache = undefined;
      return load();
    }
  }

  function advanced({ seen, asked, ending }) {
    const calls = asked.map(({ request, place, doubt }) => {
      const { kind, name, input, wakeAt } = request;
      const own = { place, hash: hashOf(request), until: wakeAt?.(now) };
      return { id: `call ${ids++}`, name, input, via: VIA[kind], doubt, flow: own };
    });
    const failure = ending?.code && {
      failure: { code: ending.code, message: String(ending.error) },
      redo: ending.redo,
    };
    return { type: 'flow_advanced', seen, calls, end: failure ?? (ending && { output: ending.value }) };
  }

  /** The activity does its work at once, and its events come later. */
  async function begin(task) {
    if (task.kind === 'checkTime') return [{ type: 'time_checked', worked: state.limits.time }];
    const own = await load();
    if (task.kind === 'flow') return [advanced(own.advance)];
    assert.equal(own.requestOf(task.call.id).name, task.call.name);
    const result = finish(task.call, ['ok', 'ok', 'ok', 'error', 'error', 'unknown'][roll(6)], roll(100));
    const isAlone = state.calls.length === 1 && tasksOf(state, now).length === 1 && !state.flow.end;
    return isAlone && (await own.finishAhead(result)) ? [result, advanced(own.advance)] : [result];
  }

  function signal(pending) {
    const { id, kind, keys } = pending;
    if (kind === 'memory') return { name: 'provide', payload: { key: keys[0], value: roll(100) } };
    if (roll(4) === 1) return { name: 'reject', payload: { id } };
    return kind === 'approval'
      ? { name: 'approve', payload: { id } }
      : { name: 'respond', payload: { id, output: `${roll(100)}` } };
  }

  const running = new Map();
  emit([{ type: 'run_started', input: {}, limits: FLOW_LIMITS, traits: { flow: true }, path: ['random'] }]);
  for (;;) {
    while (emit(decide(state, now, running.size === 0)));
    if (state.ended) return { log, state };
    for (const task of tasksOf(state, now)) {
      const key = task.call?.id ?? task.kind;
      if (!running.has(key)) running.set(key, await begin(task));
    }
    const deadline = nextDeadline(state, now);
    const moves = [
      ...[...running].map(
        ([key, events]) =>
          () =>
            running.delete(key) && emit(events),
      ),
      ...pendingOf(state).map((pending) => () => emit(accept(state, signal(pending), now))),
      ...(deadline ? [() => (now = deadline.at)] : []),
    ];
    assert.ok(moves.length > 0, 'The flow is stuck.');
    const surprise = [{ name: 'cancel' }, { name: 'provide', payload: { key: 'key 0', value: 7 } }][roll(15) - 1];
    if (surprise) emit(accept(state, surprise, now));
    else moves[roll(moves.length)]();
  }
}

describe('whatever a flow does, and whatever happens to it', () => {
  it('makes the same calls and has the same result, however often its function is lost', async () => {
    const endings = new Set();
    const dice = fc.array(fc.nat(1000), { minLength: 200, maxLength: 200 });
    const property = fc.asyncProperty(
      program,
      dice,
      fc.array(fc.boolean(), { minLength: 100 }),
      async (root, rolls, drops) => {
        const flow = flowOf(root);
        const kept = await play(flow, [...rolls], () => false);
        for (const when of [() => drops.shift(), () => true])
          assert.deepEqual(await play(flow, [...rolls], when), kept);

        const started = kept.log.flatMap(({ type, call }) => (type === 'tool_started' ? call : []));
        assert.deepEqual([new Set(started).size, kept.state.calls], [started.length, []]);
        endings.add(`${kept.state.ended}${kept.state.flow.cleanedUp ? ' after a clean-up' : ''}`);
      },
    );
    await fc.assert(property, { seed: 20_270_102, numRuns: 300 });
    assert.deepEqual(endings, new Set(['completed', 'failed', 'cancelled', 'cancelled after a clean-up']));
  });
});

// What the runs are to do, and what is to be done to the machines. The seed fixes both, though not how they interleave.
import { hash } from 'node:crypto';

export const FAULTS = [
  'kill a worker',
  'kill a worker after an effect',
  'pause a worker',
  'kill Temporal',
  'crash Postgres',
];

export function planOf({ seed, runs, faults, kinds = FAULTS }) {
  const random = randomOf(seed);
  const between = (low, high) => low + Math.floor(random() * (high - low + 1));
  const some = (low, high, make) => Array.from({ length: between(low, high) }, make);

  /** Each step is the calls of one reply. Every call has a name that no other has. */
  function stepsOf(owner, depth) {
    const tools = ['pay', 'pay', 'refund', 'look', ...(depth === 0 ? ['helper'] : [])];
    let calls = 0;
    function call() {
      const [tool, name] = [tools[between(0, tools.length - 1)], `${owner}/${++calls}`];
      if (tool === 'helper') return { tool, name, steps: stepsOf(name, depth + 1) };
      return { tool, name, ms: between(10, 300), ...(tool === 'refund' && { allowed: random() < 0.7 }) };
    }
    return some(1, 2 - depth, () => some(1, 2, call));
  }

  // A group is one run, or the runs of a session.
  const groups = [];
  for (let count = 0; count < runs; count += groups.at(-1).length) {
    const size = Math.min(random() < 0.15 ? between(2, 4) : 1, runs - count);
    const session = size > 1 ? `session-${groups.length}` : undefined;
    const names = Array.from({ length: size }, (_, index) => `run-${count + index}`);
    groups.push(names.map((name) => ({ name, session, steps: stepsOf(name, 0) })));
  }

  // Dealt from a deck, so that even a short test has every kind.
  const deck = [];
  const strikes = Array.from({ length: faults }, () => {
    if (deck.length === 0) deck.push(...kinds);
    return { kind: deck.splice(between(0, deck.length - 1), 1)[0], delay: between(300, 2500), worker: between(0, 2) };
  });
  return { groups, strikes };
}

/** Every call of a plan, its subagents' included. */
export function callsOf({ steps }) {
  return steps.flat().flatMap((call) => (call.steps ? [call, ...callsOf(call)] : call));
}

function randomOf(seed) {
  let count = 0;
  return () => hash('sha256', `${seed} ${count++}`, 'buffer').readUInt32BE() / 2 ** 32;
}

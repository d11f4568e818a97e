// What the users ask for, and what is to be done to the machines. The seed fixes both, though not how they interleave.
import { hash } from 'node:crypto';

const UPGRADE = 'upgrade from the release';
const COMMON = [
  'kill a worker',
  'kill a worker after an effect',
  'pause a worker before an effect',
  'kill Temporal',
  'crash Postgres',
  'take the provider down',
];
/** Nothing else strikes while one of these lasts, and they last long. So they are in every fourth deck only. */
const RARE = ['block a worker in a tool', 'kill all workers past the time limit'];
export const FAULTS = [UPGRADE, ...COMMON, ...RARE];

/** Short enough to wait out. Only hurried jobs have it, since on a loaded machine a long job does this much work. */
export const TIME_LIMIT_MS = 20_000;
/** How often a user, or a model that has no later run, asks for one thing. No test should need so many. */
export const MOST_TRIES = 20;

/** A group is one job, or the jobs of a session. A job is what a user asks for in one message. */
export function* groupsOf(seed, prefix, jobs = Infinity) {
  const { chance, between, oneOf } = diceOf(`${seed} ${prefix}`);
  const some = (low, high, make) => Array.from({ length: between(low, high) }, make);

  /** Each step is the things for one reply. Every thing has a name that no other has. */
  function stepsOf(owner, depth) {
    const tools = ['pay', 'pay', 'refund', 'charge', 'look', ...(depth === 0 ? ['helper'] : [])];
    let things = 0;
    function thing() {
      const [tool, name] = [oneOf(tools), `${owner}/${++things}`];
      if (tool === 'look') return { tool, name };
      if (tool === 'helper') {
        return { tool, name, steps: stepsOf(name, 1), tries: between(1, 2), ...(chance(0.25) && { mishap: 'fails' }) };
      }
      const mishap = chance(0.15) && oneOf(['declined', 'request lost', 'answer lost', 'all answers lost']);
      return { tool, name, ...(mishap && { mishap }), ...(tool === 'refund' && chance(0.25) && { forbidden: true }) };
    }
    return some(1, 2 - depth, () => some(1, 2, thing));
  }

  for (let count = 0; count < jobs;) {
    const size = Math.min(chance(0.15) ? between(2, 4) : 1, jobs - count);
    const session = size > 1 || chance(0.4) ? `session-${prefix}-${count}` : undefined;
    const names = Array.from({ length: size }, () => `${prefix}-${count++}`);
    // A model with few tries leaves the rest to a later run.
    yield names.map((name) => ({
      name,
      session,
      steps: stepsOf(name, 0),
      tries: session ? between(1, 2) : MOST_TRIES,
    }));
  }
}

/** A short job with a short time limit. It must not stop between its two things. */
export function hurriedJob(name, tool) {
  const inner = tool === 'helper' && { steps: [[{ tool: 'pay', name: `${name}/1/1` }]], tries: MOST_TRIES };
  const steps = [[{ tool, name: `${name}/1`, ...inner }], [{ tool: 'pay', name: `${name}/2` }]];
  return { name, steps, tries: MOST_TRIES, limits: { time: TIME_LIMIT_MS } };
}

/** A job whose `input` or `reply` a guard blocks. */
export function blockedJob(name, blocked) {
  return { name, steps: [], tries: 1, guarded: true, blocked };
}

/** Jobs that meet each kind of mishap for certain, as long as no fault gets there first. */
export function unluckyJobs() {
  const job = (name, thing, more = {}) => ({ name, steps: [[thing(`${name}/1`)]], tries: MOST_TRIES, ...more });
  const pay = (mishap?) => (name) => ({ tool: 'pay', name, mishap });
  const helper = (inner, mishap?) => (name) => ({
    tool: 'helper',
    name,
    steps: [[inner(`${name}/1`)]],
    tries: 1,
    mishap,
  });
  const unanswered = pay('all answers lost');
  return [
    job('declined', pay('declined')),
    job('unsent', pay('request lost')),
    job('unanswered', unanswered),
    job('unanswered-in-session', unanswered, { session: 'session-unanswered', tries: 1 }),
    job('unanswered-in-subagent', helper(unanswered)),
    job('unanswered-with-key', (name) => ({ tool: 'charge', name, mishap: 'answer lost' })),
    job('failed-subagent', helper(pay(), 'fails')),
  ];
}

/** Dealt from decks, so that even a short test has every kind. */
export function strikesOf(seed, faults, kinds = FAULTS) {
  const { between } = diceOf(`${seed} faults`);
  // The release refuses a store that today's code has opened, so there is one upgrade, and it comes first.
  const deck = kinds.filter((kind) => kind === UPGRADE);
  let decks = 0;
  return Array.from({ length: faults }, () => {
    while (deck.length === 0) {
      const hasRare = decks++ % 4 === 0;
      deck.push(...kinds.filter((kind) => COMMON.includes(kind) || (hasRare && RARE.includes(kind))));
    }
    return { kind: deck.splice(between(0, deck.length - 1), 1)[0], delay: between(100, 1200), worker: between(0, 2) };
  });
}

export const beginsWithUpgrade = (strikes) => strikes[0]?.kind === UPGRADE;

/** Every thing in a plan, with those of its subagents. */
export function thingsOf({ steps }) {
  return steps.flat().flatMap((thing) => (thing.steps ? [thing, ...thingsOf(thing)] : thing));
}

/** The name of the thing that a call is for. A hand-off is for none. */
export const nameIn = (input) => (input.task ? JSON.parse(input.task).name : input.name);

function diceOf(seed) {
  let count = 0;
  const random = () => hash('sha256', `${seed} ${count++}`, 'buffer').readUInt32BE() / 2 ** 32;
  const between = (low, high) => low + Math.floor(random() * (high - low + 1));
  return { between, chance: (odds) => random() < odds, oneOf: (list) => list[between(0, list.length - 1)] };
}

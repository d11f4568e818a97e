// The program that is upgraded. The release and today's code both run this file, so it changes only with the fixtures.
import { agent, knowledge, OutcomeUnknown, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';

/** What the program does to the world, and where it may hang so that its worker can be killed there. */
export type World = { effect(line: string): void; stall(): Promise<void> | void };

/** In a step of a plan, it makes the model stall before it replies. */
export const THINK = 'think';

/** An input that tells the model what to call at each step. A step is a call or a list of calls. */
export const plan = (...steps) => `Plan: ${JSON.stringify(steps)}`;
export const clerk = (...steps) => ({ name: 'clerk', input: { task: plan(...steps) } });

/** Too large to pass through Temporal, and with a file. */
export const largeStart = () => ({
  input: `${'0123456789'.repeat(3300)}\n${plan('report')}`,
  files: [new File(['%PDF-1.7 An invoice'], 'invoice.pdf')],
});

const TOPICS = ['bicycle', 'helmet', 'warranty', 'refund'];
const embedder = {
  id: 'topics',
  embed: async (texts) => texts.map((text) => TOPICS.map((topic) => text.split(topic).length - 0.9)),
};
const sources = [
  {
    name: 'returns',
    text: '# Returns\nA refund for a bicycle takes ten days.',
    metadata: { team: 'sales', year: 2025 },
  },
  { name: 'repairs', text: '# Repairs\nThe warranty covers a bicycle frame.', metadata: { team: 'shop', year: 2026 } },
  { name: 'safety', text: '# Safety\nReplace a helmet after any crash.', metadata: { team: ['shop', 'sales'] } },
];

export function programIn(world: World) {
  async function followPlan({ system, messages }) {
    if (system.startsWith('Summarise')) return 'The gist.';
    const asked = messages.findLastIndex(({ role, text }) => role === 'user' && text.includes('Plan: '));
    const steps = JSON.parse(/Plan: (.*)/.exec(messages[asked]?.text)?.[1] ?? '[]');
    const taken = messages.slice(asked).filter(({ role }) => role === 'assistant').length;
    const step = [steps[taken] ?? []].flat();
    if (step.includes(THINK)) await world.stall();
    const calls = step.filter((call) => call !== THINK).map((call) => (call.name ? call : { name: call }));
    return calls.length > 0 ? { calls } : 'Done';
  }

  /** Its effect is noted under the id of the root run. */
  const acting = (name, { after = async () => {}, ...options } = {}) =>
    tool({
      name,
      ...options,
      async run(_, context) {
        world.effect(`${context.run.split('.')[0]} ${name}${options.idempotent ? ` ${context.idempotencyKey}` : ''}`);
        await after();
        return `${name} done`;
      },
    });
  const tools = [
    acting('charge'),
    acting('mail'),
    acting('refund', { approval: true }),
    acting('wire', { after: () => world.stall() }),
    acting('book', { idempotent: true, after: () => world.stall() }),
    acting('look', { idempotent: true, quick: true }),
    acting('pay', { after: () => Promise.reject(new OutcomeUnknown('The connection dropped.')) }),
    tool({ name: 'report', idempotent: true, run: () => 'All is well. '.repeat(200) }),
  ];

  const model = scriptedModel(followPlan);
  const forgetful = scriptedModel(followPlan, { contextWindow: 1000 });
  const shelves = [
    knowledge({ name: 'words', sources, autoLoad: false, filter: { team: 'shop' } }),
    knowledge({ name: 'vectors', sources, autoLoad: false, embedder, search: 'vector' }),
  ];
  const agents = [
    agent({ id: 'shop', model, tools, agents: [agent({ id: 'clerk', model, tools })] }),
    agent({ id: 'gated', model, tools, approval: true }),
    agent({ id: 'brief', model: forgetful }),
    agent({ id: 'friend', model, userMemory: true }),
    agent({ id: 'librarian', model, knowledge: shelves }),
  ];
  return { agents, model, forgetful };
}

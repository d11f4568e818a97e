import type { Schedule } from '../../client/direct/schedules.ts';
import { command } from '../command.ts';
import { jsonFlag, UsageError } from '../usage.ts';

const DONE = { pause: 'Paused', resume: 'Resumed', delete: 'Deleted' } as const;
const USAGE =
  'Usage: perdure schedule create AGENT [TEXT] --cron EXPRESSION | --every DURATION\n' +
  '       perdure schedule list\n' +
  '       perdure schedule show|pause|resume|trigger|delete ID';

export default command({
  usage: 'create|list|show|pause|resume|trigger|delete [AGENT|ID] [TEXT]',
  options: {
    cron: { type: 'string', value: 'EXPRESSION', help: 'When it is due, such as "0 9 * * MON-FRI"' },
    every: { type: 'string', value: 'DURATION', help: 'How often it is due, such as 15m' },
    'time-zone': { type: 'string', value: 'NAME', help: 'For --cron, such as Europe/Paris (default: UTC)' },
    overlap: { type: 'string', value: 'POLICY', help: 'If the last run has not ended: skip (default), queue or allow' },
    id: { type: 'string', value: 'ID', help: "The schedule's id (default: the agent's)" },
    input: { type: 'string', value: 'JSON', help: 'An object as the input, in place of TEXT' },
    session: { type: 'string', value: 'ID', help: 'The session that its runs share' },
    user: { type: 'string', value: 'ID', help: 'Whose runs they are' },
  },
  async run({ args: [action, name, text], flags, client, print }) {
    const schedules = async () => (await client()).schedules;
    if (action === 'list' && name === undefined) {
      const all = await (await schedules()).list();
      return print(all, all.map(describe).join('\n') || 'There are no schedules.');
    }
    if (name === undefined || (text !== undefined && action !== 'create')) throw new UsageError(USAGE);

    switch (action) {
      case 'create': {
        const { id, cron, every, 'time-zone': timeZone, session, user, input: json } = flags;
        if (json !== undefined && text !== undefined) throw new UsageError('Give TEXT or --input, not both.');
        const input = json === undefined ? text : (jsonFlag('input', json) as object);
        const overlap = flags.overlap as Schedule['overlap'];
        const options = { id, cron, every, timeZone, overlap, input, session, user };
        const created = await (await schedules()).create(name, options);
        return print(created, describe(created));
      }
      case 'show': {
        const found = await (await schedules()).get(name);
        return print(found, [describe(found), ...found.runs].join('\n  '));
      }
      case 'trigger': {
        const run = await (await schedules()).trigger(name);
        return print({ id: name, run }, `Started run ${run}.`);
      }
      case 'pause':
      case 'resume':
      case 'delete':
        await (await schedules())[action](name);
        return print({ id: name }, `${DONE[action]} ${name}.`);
      default:
        throw new UsageError(USAGE);
    }
  },
});

function describe({ id, agent, cron, every, timeZone = 'UTC', paused, next: [next] }: Schedule): string {
  const when = cron ? `at "${cron}" (${timeZone})` : every ? `every ${every}` : 'on a calendar';
  const due = next ? `next at ${new Date(next).toISOString()}` : 'never due again';
  return `${id}: ${agent} ${when}, ${paused ? 'paused' : due}`;
}

import { command } from '../command.ts';

export default command({
  usage: 'USER',
  async run({ args: [user], client, print }) {
    await (await client()).forget(user!);
    print({ forgotten: user }, 'Erased the runs, sessions, memories and schedules of this user.');
  },
});

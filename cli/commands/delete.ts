import { command } from '../command.ts';

export default command({
  usage: 'RUN',
  options: { force: { type: 'boolean', help: 'Delete it even if it is open' } },
  async run({ args, flags, client, print }) {
    const run = await (await client()).get(args[0]!);
    await run.delete({ force: flags.force });
    print({ deleted: run.id }, 'Deleted, with its subagents.');
  },
});

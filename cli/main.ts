import { messageOf } from '../agents/errors.ts';
import { printable, UsageError } from './command.ts';
import { COMMANDS } from './commands.ts';

const [name = '--help', ...argv] = process.argv.slice(2);

async function main(): Promise<number> {
  if (name === '--help' || name === '-h') {
    const lines = Object.entries(COMMANDS).map(([command, [summary]]) => `  ${command.padEnd(10)} ${summary}`);
    console.log(['Usage: perdure COMMAND [--help]', '', ...lines].join('\n'));
    return 0;
  }
  if (!Object.hasOwn(COMMANDS, name)) throw new UsageError(`There is no command "${name}". See perdure --help.`);
  const [summary, load] = COMMANDS[name]!;
  return (await load()).default.main(name, summary, argv);
}

process.exitCode = await main().catch((error: unknown) => {
  console.error(printable(messageOf(error)));
  return error instanceof UsageError ? 2 : 1;
});

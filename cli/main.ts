import { enableCompileCache } from 'node:module';
import { COMMANDS } from './commands.ts';
import { finish } from './process.ts';
import { UsageError } from './usage.ts';

async function main([name = '--help', ...argv]: string[]): Promise<number> {
  if (name === 'help' && argv[0]) return main([argv[0], '--help']);
  if (['--help', '-h', 'help'].includes(name)) {
    const lines = Object.entries(COMMANDS).map(([command, [summary]]) => `  ${command.padEnd(10)} ${summary}`);
    console.log(['Usage: perdure COMMAND [--help]', '       perdure --version', '', ...lines].join('\n'));
    return 0;
  }
  if (name === '--version' || name === '-v') {
    console.log((await import('./manifest.ts')).manifest.version);
    return 0;
  }
  if (!Object.hasOwn(COMMANDS, name)) throw new UsageError(`There is no command "${name}". See perdure --help.`);
  // Most of a short command's time goes to compiling the same libraries.
  enableCompileCache();
  const [summary, load] = COMMANDS[name]!;
  return (await load()).default.main(name, summary, argv);
}

await finish(() => main(process.argv.slice(2)));

import { createInterface } from 'node:readline';
import { ignoring } from '../../agents/errors.ts';
import { noChatWith } from '../../client/refusals.ts';
import { question } from '../../terminal/ask.ts';
import { painterFor } from '../../terminal/screen.ts';
import { commandLine } from '../../terminal/text.ts';
import { printable } from '../../util/text.ts';
import { command } from '../command.ts';
import { contextFlag } from '../flags.ts';
import { DEBUG, follow } from '../follow.ts';
import { EXIT, onStop } from '../process.ts';
import { findTarget, LOCAL, sameFlags, withWorker } from '../project.ts';

const HELP = '/clear forgets the conversation, /exit or Ctrl-D leaves, and Ctrl-C cancels an answer.';

export default command()
  .argument('<agent>')
  .option('--session <id>', 'Go on with this conversation')
  .option('--user <id>', 'Whose conversation it is')
  .option('--tenant <id>', 'The tenant that it belongs to')
  .option('--context <json>', "A JSON object for the agent's hooks and tools", contextFlag)
  .addOption(LOCAL)
  .addOption(DEBUG)
  .addHelpText('after', `\n${HELP}\nWithout a terminal, each line of stdin is a message.`)
  .action(async (name, flags) => {
    const { session = `chat-${crypto.randomUUID().slice(0, 8)}`, user, tenant, context } = flags;
    const target = await findTarget(name, flags.local);
    if (target.agent.flow) throw noChatWith(target.agent.id);
    const isLive = process.stdin.isTTY;

    process.exitCode = await withWorker(target, async (client) => {
      console.error(painterFor(process.stderr)('dim', printable(`Session ${session}. ${isLive ? HELP : ''}`.trim())));
      for await (const line of isLive ? typedLines() : createInterface({ input: process.stdin })) {
        const input = line.trim();
        if (input === '/exit') break;
        if (input === '/clear') {
          await client.sessions.clear(session, { tenant }).catch(ignoring('not_found'));
          console.error('Cleared.');
        } else if (input) {
          if (isLive) console.error();
          const run = await client.start(target.agent.id, { input, session, user, tenant, context });
          const code = await follow(client, run, name, { ...flags, echo: !isLive });
          // After a failed run, a person can try again. Piped lines build on each other, so there the chat ends.
          if (isLive ? code > EXIT.interrupted : code !== 0) return code;
        }
      }
      const given = Object.entries({ session, user, tenant, context: context && JSON.stringify(context) });
      const again = [...given.flatMap(([flag, value]) => (value ? [`--${flag}`, value] : [])), ...sameFlags(flags)];
      if (isLive) console.error(`To go on later: ${commandLine('chat', name, ...again)}`);
      return 0;
    });
  });

async function* typedLines(): AsyncGenerator<string> {
  const history: string[] = [];
  for (;;) {
    const leaving = new AbortController();
    const undo = onStop(() => leaving.abort());
    const terminal = { input: process.stdin, output: process.stderr, history, signal: leaving.signal };
    console.error();
    const line = await question(painterFor(process.stderr)('bold', '› '), terminal).finally(undo);
    if (line === undefined) return;
    yield line;
  }
}

import { describeProgress } from '../../core/flow-text.ts';
import { OPEN } from '../../core/run.ts';
import { render } from '../../terminal/print.ts';
import { describeAgent, describeUsage, visibleJson } from '../../terminal/text.ts';
import { count, printable } from '../../util/text.ts';
import { client, command, getRun, print } from '../command.ts';
import { DEBUG, warnIfNoWorker } from '../follow.ts';
import { promptPrinter } from '../messages.ts';
import { when } from '../table.ts';

export default command()
  .argument('<run>')
  .option('-f, --follow', 'Keep showing it until it ends')
  .addOption(DEBUG)
  .addHelpText('after', '\nWith --json: its status, result and events. With --json --follow: one event a line.')
  .action(async (id, { follow = false, json, debug, config }) => {
    const run = await getRun(id);
    if (follow) await warnIfNoWorker(await client(), id);

    if (json && follow) {
      for await (const event of run.events({ deltas: false })) await writeLine(visibleJson(event, 0));
    } else if (json) {
      const status = await run.status();
      const result = status.state === 'completed' ? await run.result() : undefined;
      const events = [];
      for await (const event of run.events({ deltas: false, follow })) events.push(event);
      print({ ...status, ...result, events });
    } else {
      const { agent, holder, session, user, tenant, createdAt, url } = await run.status();
      const facts = [
        describeAgent({ agent, holder }),
        when(createdAt),
        session && `session ${session}`,
        user && `user ${user}`,
        tenant && `tenant ${tenant}`,
      ];
      console.log(printable(`${facts.filter(Boolean).join(' · ')}\n${url ?? run.id}\n`));
      const annotate = debug && promptPrinter(await client());
      await render(run, { follow, config, annotate, ask: follow ? undefined : false });
      const { state, steps, usage, failure, feedback = [], flow, progress = [] } = await run.status();
      const done = flow ? progress.map(describeProgress) : [count(steps, 'step')];
      if (OPEN.includes(state)) console.log(printable(`\n${[state, ...done, describeUsage(usage)].join(' · ')}`));
      if (failure && !follow) console.log(printable(failure.message));
      for (const { score, comment, by } of feedback) {
        // Indented, so that a line of a comment cannot pass for another person's feedback.
        const said = comment ? ` · ${comment.replaceAll('\n', '\n  ')}` : '';
        console.log(printable(`Feedback${by ? ` from ${by}` : ''}: ${score}${said}`));
      }
    }
    // This throws if the run did not complete, which gives --follow the same exit codes as `perdure run`.
    if (follow) await run.result();
  });

function writeLine(line: string): Promise<void> {
  return new Promise((resolve, reject) =>
    process.stdout.write(`${line}\n`, (error) => (error ? reject(error) : resolve())),
  );
}

import { scoreText } from '../../core/evals/totals.ts';
import { comparisonLines, dollars, reportText } from '../evals/report.ts';
import { client, command, print, subcommand } from '../command.ts';
import { BEFORE, LIMIT, offerMore, table, when } from '../table.ts';

const program = command();
export default program;

program
  .command('list', { isDefault: true })
  .description('List evals, newest first')
  .option('--name <name>', 'Only the evals with this name')
  .addOption(LIMIT)
  .addOption(BEFORE)
  .action(async (filter) => {
    const evals = await (await client()).evals.list(filter);
    const rows = evals.map(({ id, name, label = '', state, createdAt, cost, scores }) => {
      const means = Object.entries(scores).map(([scorer, { mean }]) => `${scorer} ${scoreText(mean)}`);
      return [id, name, label, state, when(createdAt), dollars(cost), means.join(', ')];
    });
    print(
      evals,
      rows.length > 0 ? table(['ID', 'NAME', 'LABEL', 'STATE', 'STARTED', 'COST', 'SCORES'], rows) : 'No evals.',
    );
    offerMore('evals', filter, evals);
  });

subcommand(program, 'show <id>', "Print an eval's report").action(async (id) => {
  const report = await (await client()).evals.get(id);
  print(report, reportText(report));
});

subcommand(program, 'compare <baseline> <id>', 'Compare two stored evals').action(async (baseline, id) => {
  const { evals } = await client();
  const comparison = await evals.compare(baseline, id);
  print(comparison, comparisonLines(comparison, (await evals.get(id)).results).join('\n\n'));
});

subcommand(program, 'delete <id>', 'Erase an eval and its runs').action(async (id) => {
  await (await client()).evals.delete(id);
  print({ id }, `Deleted the eval ${id}.`);
});

subcommand(program, 'save-case <run>', 'Save a run as a case, for fromRuns({ saved: true })')
  .option('--expected <text>', "What the scorers get as expected (default: the run's own answer)")
  .action(async (run, saved) => {
    await (await client()).evals.saveCase(run, saved);
    print({ run }, `Saved run ${run} as a case.`);
  });

subcommand(program, 'remove-case <run>', 'Take a run out of the saved cases').action(async (run) => {
  await (await client()).evals.removeCase(run);
  print({ run }, `Run ${run} is no longer a case.`);
});

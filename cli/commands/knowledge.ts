import { PerdureError } from '../../agents/errors.ts';
import type { Metadata, SearchMode } from '../../agents/knowledge.ts';
import type { Progress } from '../../store/knowledge/load-tasks.ts';
import { progressBar, redraw } from '../../terminal/progress.ts';
import type { LoadReport } from '../../workflows/knowledge.ts';
import { client, command, config, print, subcommand } from '../command.ts';
import { repeated, wholeNumber } from '../flags.ts';
import { UsageError } from '../process.ts';
import { ownQueue, startOwnWorker } from '../project.ts';

const program = command();
export default program;

subcommand(program, 'load [name]', 'Load the documents that are new or changed')
  .option('--recreate', 'Read and embed every document again')
  .action(load);

subcommand(program, 'search <name> <query...>', 'Print the passages that match')
  .option('--limit <n>', 'How many passages', wholeNumber)
  .option('--mode <mode>', 'keyword, vector or hybrid')
  .option('--filter <key=value>', 'Only documents with this metadata; may be repeated', repeated)
  .action(async (name, words, { limit, mode, filter }) => {
    const options = { limit, mode: mode as SearchMode | undefined, filter: filterOf(filter) };
    const passages = await (await client()).knowledge.search(name, words.join(' '), options);
    const shown = passages.map(
      ({ source, heading, text }) => `${source}${heading ? `: ${heading}` : ''}\n${text.replace(/^/gm, '  ')}`,
    );
    print(passages, shown.join('\n\n') || 'Nothing matches.');
  });

async function load(only: string | undefined, flags: { recreate?: boolean }): Promise<void> {
  const project = await config();
  // The worker gets its own task queue, so that the files are read on this machine and it takes no runs.
  const taskQueue = ownQueue(project, 'load');
  const worker = await startOwnWorker({ ...project, taskQueue, on: undefined });
  try {
    const { knowledge } = worker.client;
    const names = only ? [only] : await knowledge.list();
    if (names.length === 0) throw new PerdureError('not_found', 'No agent in the config has knowledge.');
    const reports: (LoadReport & { name: string })[] = [];
    for (const name of names) {
      const onProgress = ({ done, total }: Progress) => redraw(`${name} ${progressBar(done, total)}`);
      const report = await knowledge.load(name, { recreate: flags.recreate, onProgress }).finally(() => redraw(''));
      reports.push({ name, ...report });
    }
    print(reports, ...reports.flatMap(describe));
    if (reports.some(({ failed }) => failed > 0)) process.exitCode = 1;
  } finally {
    await worker.stop();
  }
}

function filterOf(pairs: string[] = []): Metadata {
  const filter = new Map<string, string[]>();
  for (const pair of pairs) {
    const [, key, value = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (!key) throw new UsageError(`--filter takes KEY=VALUE, not "${pair}".`);
    filter.set(key, [...(filter.get(key) ?? []), value]);
  }
  return Object.fromEntries(filter);
}

function describe({ name, failures, skips, ...counts }: LoadReport & { name: string }): string[] {
  const totals = Object.entries(counts).map(([outcome, count]) => `${count} ${outcome}`);
  const failed = failures.map(({ source, problem }) => `  ${source}: ${problem}`);
  const skipped = skips.map(({ source, problem }) => `  ${source}: Skipped. ${problem}`);
  return [`${name}: ${totals.join(', ')}`, ...failed, ...skipped];
}

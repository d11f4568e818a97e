import { existsSync, globSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { InvalidArgumentError, Option } from 'commander';
import type { Config } from '../../agents/config.ts';
import { PerdureError } from '../../agents/errors.ts';
import type { Baseline } from '../../core/evals/types.ts';
import { progressBar, redraw } from '../../terminal/progress.ts';
import { readBaselines, saveBaselines } from '../evals/baselines.ts';
import {
  evaluate,
  type Evaluated,
  type EvalProgress,
  type EvaluateOptions,
  newEvalId,
} from '../../testing/evals/evaluate.ts';
import { type Evaluation, evaluation } from '../../testing/evals/evaluation.ts';
import { junitOf } from '../evals/junit.ts';
import { dollars, failedChecks, reportText } from '../evals/report.ts';
import { shortDigest } from '../../util/hash.ts';
import { present } from '../../util/json.ts';
import { printable } from '../../util/text.ts';
import { client, command, config, print } from '../command.ts';
import { loadDefault } from '../config.ts';
import { wholeNumber } from '../flags.ts';
import { EXIT, onStop, UsageError } from '../process.ts';
import { keyWarning } from '../project.ts';

type Named = Evaluation & { name: string };

/** The eval of `--against` has the id of the main eval with this after it, so that `--resume` finds both. */
const AGAINST = '-against';

export default command()
  .argument('[paths...]', 'Eval files, or folders with *.eval.ts files (default: the whole project)')
  .option('--baseline <file|id|last>', 'Compare with a file from --save, a stored eval, or the last one that passed')
  .addOption(
    new Option('--against <model>', 'Also try the agent on this model, and compare with that').conflicts('baseline'),
  )
  .option('--model <model>', 'Try the agent on this model in place of its own')
  .option('--repeat <n>', 'How often each case is tried', wholeNumber)
  .option('--concurrency <n>', 'How many tries are under way at once', wholeNumber)
  .option('--max-cost <dollars>', 'Start no more tries once an eval has cost this much', amount)
  .option('--label <text>', 'Tells this version from others, such as a commit')
  .option('--resume', 'Go on with the eval whose process was stopped')
  .option('--save <file>', 'Save the scores as a baseline to commit')
  .option('--junit <file>', 'Write the results as JUnit XML')
  .action(async (paths, flags) => {
    const { repeat, concurrency, maxCost, model, against, label, save, junit } = flags;
    const project = await config();
    const evaluations = await loadAll(
      paths.length > 0 ? paths : [project.root ?? '.'],
      present({ repeat, concurrency, maxCost }),
    );
    // Whatever can be wrong with the flags is found before anything is paid for.
    const ids = await idsFor(evaluations, flags.resume);
    const baselines = await Promise.all(
      evaluations.map(({ name }, index) => findBaseline(flags.baseline, name, ids[index]!)),
    );
    if (save && existsSync(save)) await readBaselines(save);
    for (const file of [save, junit]) if (file) mkdirSync(dirname(file), { recursive: true });

    onStop((signal) => {
      redraw('');
      console.error('Stopped. To go on without paying again, add --resume to the command.');
      process.exit(signal === 'SIGINT' ? EXIT.interrupted : EXIT.terminated);
    });
    const reports: Evaluated[] = [];
    for (const [index, defined] of evaluations.entries()) {
      const id = ids[index]!;
      const baseline = against
        ? checkRival(await run(project, defined, { id: id + AGAINST, model: against, label }))
        : baselines[index];
      reports.push(await run(project, defined, { id, model, label, baseline }));
    }
    print(reports, reports.map(reportText).join('\n\n\n'));
    if (save) {
      const { fit = [], unfit = [] } = Object.groupBy(reports, (report) => (mayBeBaseline(report) ? 'fit' : 'unfit'));
      for (const { name } of unfit)
        console.error(`"${name}" is not saved: it is incomplete, or worse than its baseline.`);
      if (fit.length > 0) await saveBaselines(save, fit);
    }
    if (junit) writeFileSync(junit, junitOf(reports));
    if (reports.some(({ state }) => state !== 'passed')) process.exitCode = EXIT.failed;
  });

/** A baseline with gaps, or one that is itself a regression, would let a worse agent pass next time. */
function mayBeBaseline({ finished, cases, repeat, failures, comparison }: Evaluated): boolean {
  const isWorse = Object.values(comparison?.scores ?? {}).some(({ verdict }) => verdict === 'worse');
  return finished === cases * repeat && failures < finished && !isWorse;
}

/** Any agent beats a model that is misspelt or has no key, so the failures of `--against` must not go unseen. */
function checkRival(report: Evaluated): Evaluated {
  const { model, failures, finished, results } = report;
  const failed = results.find(({ failure }) => failure !== undefined);
  if (!failed) return report;
  const problem = `On ${model}, ${failures} of ${finished} runs failed. ${failedChecks(failed).join()}`;
  if (failures === finished) throw new PerdureError('invalid_input', problem);
  console.error(printable(problem));
  return report;
}

function amount(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('It takes a number above 0.');
}

async function loadAll(paths: string[], overrides: Partial<Evaluation>): Promise<Named[]> {
  const files = paths.flatMap((path) => {
    if (!existsSync(path)) throw new UsageError(`There is no file or folder ${path}.`);
    if (!statSync(path).isDirectory()) return path;
    const found = globSync('**/*.eval.{ts,mts,js,mjs}', {
      cwd: path,
      exclude: (name) => basename(name) === 'node_modules',
    });
    return found.sort().map((file) => join(path, file));
  });
  if (files.length === 0) throw new PerdureError('not_found', `There is no *.eval.ts file in ${paths.join(' or ')}.`);
  const loaded: Named[] = [];
  for (const file of new Set(files.map((path) => resolve(path)))) {
    const defined = await loadDefault(file, 'evaluation({ agent, cases })', (given: Evaluation) => evaluation(given));
    const name = defined.name ?? basename(file).replace(/(\.eval)?\.\w+$/, '');
    if (loaded.some((other) => other.name === name))
      throw new PerdureError(
        'invalid_config',
        `Two evals have the name "${name}". Give the one in ${file} its own name.`,
      );
    loaded.push({ ...evaluation({ ...defined, ...overrides }), name });
  }
  return loaded;
}

/** `own` is the id of the eval that needs the baseline. With `--resume` it is in the store already. */
async function findBaseline(given: string | undefined, name: string, own: string): Promise<Baseline | undefined> {
  if (given === undefined) return undefined;
  if (existsSync(given) || given.endsWith('.json')) {
    const saved = (await readBaselines(given)).find((one) => one.name === name);
    return (
      saved ?? Promise.reject(new PerdureError('not_found', `${given} has no eval "${name}". Add it with --save.`))
    );
  }
  const { evals } = await client();
  if (given !== 'last') return evals.get(given);
  const others = (await evals.list({ name })).filter(({ id }) => id !== own && !id.endsWith(AGAINST));
  // If a failed eval became the baseline, a worse agent would pass on its second attempt.
  const last = others.find(({ state }) => state === 'passed') ?? others.find(({ state }) => state === 'failed');
  if (!last) console.error(`No eval "${name}" has ended yet, so this one has no baseline.`);
  return last && evals.get(last.id);
}

/** The evals of one command share the start of their ids. So `--resume` also finds those that had already ended. */
async function idsFor(evaluations: Named[], resume = false): Promise<string[]> {
  const { evals } = await client();
  const latest = (await Promise.all(evaluations.map(({ name }) => evals.list({ name, limit: 1 })))).flat();
  latest.sort((a, b) => b.createdAt - a.createdAt);
  const open = latest.find(({ state }) => state === 'running');
  const idsFrom = (stem: string) => evaluations.map(({ name }) => `${stem}.${shortDigest(name)}`);
  if (open && !resume) console.error(`Starting afresh. To go on with the unfinished ${open.id} instead, add --resume.`);
  if (!resume) return idsFrom(newEvalId());

  // A command that was stopped between two evals has left none running, and some not started.
  const stem = /^(.+)\.[\da-f]{8}(-against)?$/.exec((open ?? latest[0])?.id ?? '')?.[1] ?? open?.id;
  const ids = stem ? idsFrom(stem) : [];
  if (open || ids.some((id) => !latest.some((one) => one.id === id))) return ids;
  throw new PerdureError('not_found', 'There is no unfinished eval to resume.');
}

async function run(project: Config, defined: Named, options: EvaluateOptions): Promise<Evaluated> {
  const warning = typeof defined.agent !== 'string' && !options.model && keyWarning(defined.agent);
  if (warning) throw new PerdureError('invalid_config', warning);
  const onProgress = ({ finished, total, cost }: EvalProgress) =>
    redraw(`${defined.name} ${progressBar(finished, total)} ${dollars(cost)}`);
  return evaluate(project, defined, { ...options, onProgress }, { survive: 'all' }).finally(() => redraw(''));
}

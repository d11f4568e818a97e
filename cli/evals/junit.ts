// Reports as JUnit XML, which CI services show. Its verdict agrees with the command's exit code.
import type { EvalReport, EvalResult } from '../../core/evals/types.ts';
import { preview } from '../../core/ref.ts';
import { printable } from '../../util/text.ts';
import { failedChecks } from './report.ts';

/** XML has no way to write most control characters, or half of a surrogate pair. */
function escape(text: string): string {
  const valid = printable(text.toWellFormed()).replace(/[\ufffe\uffff]/g, '\ufffd');
  return valid.replace(/[<>&"\n]/g, (character) => `&#${character.charCodeAt(0)};`);
}

type Test = { name: string; failure?: string; output?: string };

export function junitOf(reports: EvalReport[]): string {
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<testsuites>',
    ...reports.flatMap(suiteOf),
    '</testsuites>',
    '',
  ].join('\n');
}

/** One test for each try, and one for the eval as a whole. A failed check fails its test only if the eval failed. */
function suiteOf({ name, results, repeat, problems }: EvalReport): string[] {
  function testOf(result: EvalResult): Test {
    const checks = failedChecks(result).join('\n');
    const title = `${result.case}${repeat > 1 ? ` #${result.repeat}` : ''}: ${preview(result.input, 80)}`;
    return { name: title, [problems.length > 0 ? 'failure' : 'output']: checks };
  }
  const tests = [{ name: 'thresholds and baseline', failure: problems.join('\n') }, ...results.map(testOf)] as Test[];
  const lines = tests.map(({ name: title, failure, output }) => {
    const failed = failure ? `<failure message="${escape(failure)}"/>` : '';
    const printed = output ? `<system-out>${escape(output)}</system-out>` : '';
    return `    <testcase classname="${escape(name)}" name="${escape(title)}">${failed}${printed}</testcase>`;
  });
  const counts = `tests="${tests.length}" failures="${tests.filter(({ failure }) => failure).length}"`;
  return [`  <testsuite name="${escape(name)}" ${counts}>`, ...lines, '  </testsuite>'];
}

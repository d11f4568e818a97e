// Applies result guards to what a tool returned or threw.
import type { Source } from '../../core/content.ts';
import { redactJson, safeMessage } from '../../engine/secrets.ts';
import { type Json, stringsIn } from '../../util/json.ts';
import type { RunContext } from '../context.ts';
import type { Checker } from '../guards/checker.ts';
import { checkOutput, inPlaceOf } from '../guards/result.ts';
import { type Execution, noEffects } from './execution.ts';
import { outputOf } from './result.ts';

type Job = RunContext & { call: { id: string; name: string } };

/** Never rejects, and never changes the outcome. A blocked result takes its files, sources and writes with it. */
export async function guarded({ agent, call }: Job, checker: Checker, ran: Execution): Promise<Execution> {
  const { outcome, effects } = ran;
  const withheld = (why: string) => ({
    outcome,
    value: inPlaceOf(outcome, why),
    withheld: true,
    effects: { ...effects, ...noEffects() },
    checked: { verdicts: checker.verdicts, files: [] },
  });
  const read = await outputOf(ran.value).catch((error: unknown) => safeMessage(error, agent));
  if (typeof read === 'string') return withheld(read);
  const output = redactJson(read.output, agent);
  const { blocked, ...passed } = await checkOutput(checker, call, output);
  if (!('value' in passed)) return withheld(blocked!);

  // A file or a source goes too if a replacement has taken out the words that stand for it.
  const [before, after] = [output, passed.value].map((json: Json) => [...stringsIn(json)].join('\n'));
  const isKept = (words = '') => after!.includes(words) || !before!.includes(words);
  const sources = effects.sources.filter(({ source, title }: Source) => isKept(source) && isKept(title));
  const files = read.blobs.every((_, index) => isKept(`[file ${index + 1}]`)) ? read.blobs : [];
  return {
    outcome,
    value: ran.value === undefined && passed.value === null ? undefined : passed.value,
    effects: { ...effects, sources },
    checked: { verdicts: checker.verdicts, files },
  };
}

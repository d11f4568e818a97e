// A conversation as plain text.
import type { ModelRequest } from '../agents/adapter.ts';
import type { StreamItem } from '../client/backend.ts';
import type { DirectClient } from '../client/direct/client.ts';
import type { FileData, Message } from '../core/messages.ts';
import { count } from '../util/text.ts';

const section = (title: string, ...lines: string[]) =>
  `[${title}]\n${lines.filter(Boolean).join('\n').replace(/^/gm, '  ')}`;
const named = (files: FileData[] = []) => files.map(({ name, mediaType }) => `(file: ${name ?? mediaType})`);

export function describeMessage(message: Message): string {
  switch (message.role) {
    case 'user':
      return section('user', message.text, ...named(message.files));
    case 'assistant':
      return section(
        'assistant',
        message.text,
        ...message.calls.map(({ name, input }) => `${name} ${JSON.stringify(input)}`),
      );
    case 'tool':
      return message.results
        .map(({ name, text, isError, files }) =>
          section(`${isError ? 'error' : 'result'} of ${name}`, text, ...named(files)),
        )
        .join('\n');
  }
}

function partsOf({ system, tools, output, messages }: ModelRequest): string[] {
  return [
    ...(system ? [section('system', system)] : []),
    ...tools.map(({ name, description, input }) => section(`tool ${name}`, description, JSON.stringify(input))),
    ...(output ? [section('output', JSON.stringify(output))] : []),
    ...messages.map(describeMessage),
  ];
}

/**
 * An `annotate` function for `--debug`. It gives each step's prompt, less the part that repeats the previous prompt.
 */
export function promptPrinter({ backend }: DirectClient): (item: StreamItem) => Promise<string | undefined> {
  const latest = new Map<string, { step: number; parts: string[] }>();
  return async (item) => {
    if (!['step_started', 'request_repaired', 'context_compacted'].includes(item.type)) return undefined;
    const before = latest.get(item.run) ?? { step: 1, parts: [] };
    const step = item.type === 'step_started' ? item.step : before.step;
    const parts = partsOf(await backend.prompt(item.run, step));
    latest.set(item.run, { step, parts });
    const same = before.parts.every((part, index) => part === parts[index]) ? before.parts.length : 0;
    const kept = same > 0 ? [`(${count(same, 'part')} as before)`] : [];
    return [`── prompt of step ${step} ──`, ...kept, ...parts.slice(same), '──'].join('\n');
  };
}

import type { ToolSchema } from '../../agents/adapter.ts';
import type { Tool } from '../../agents/tool.ts';
import type { Store } from '../../store/index.ts';
import { asText, head } from '../../workflows/json.ts';
import { fields } from '../toolkits/input.ts';

const PAGE = 30_000;

export const READ_MORE: ToolSchema = {
  name: 'read_more',
  description: 'Read on in a result or message that was cut short.',
  input: fields({ handle: { type: 'string' }, offset: { type: 'integer' } }),
};

/** A handle is the id of the event that holds the text. It works only within its own session. */
export function readMore(store: Store, scope: string): Tool<{ handle: string; offset: number }> {
  return {
    ...READ_MORE,
    idempotent: true,
    async run({ handle, offset }) {
      const event = /^[\w-]+$/.test(handle) ? await store.log.get(scope, handle) : undefined;
      const value =
        event?.type === 'tool_finished' ? event.output : event && 'content' in event ? event.content : undefined;
      if (value === undefined) throw new Error(`There is nothing with the handle "${handle}".`);
      const text = asText(value);
      const start = Math.max(offset, 0);
      const page = head(text.slice(start), PAGE);
      const end = start + page.length;
      return `${page}\n[${end < text.length ? `Next offset: ${end} of ${text.length}` : 'End'}]`;
    },
  };
}

import { withinRun } from '../../agents/stand-ins.ts';
import type { Tool } from '../../agents/tool.ts';
import { isText, textOfFile } from '../../core/conversation/attached.ts';
import { READ_MORE } from '../../core/conversation/fold.ts';
import type { EventData } from '../../core/events.ts';
import type { FileData } from '../../core/messages.ts';
import type { Store } from '../../store/index.ts';
import { asText, type Json } from '../../util/json.ts';
import { truncate } from '../../util/text.ts';

const PAGE = 30_000;

/**
 * The tool with which a model pages through a text that was shortened in its conversation. A handle is the id of the
 * event that holds the text, followed for an attached file by a dot and its number. It works only within the same session.
 */
export function readMore(store: Store, scope: string): Tool<{ handle: string; offset: number }> {
  return withinRun({
    ...READ_MORE,
    readOnly: true,
    async run({ handle, offset }) {
      const [, id, file] = /^([\w-]+)(?:\.(\d+))?$/.exec(handle) ?? [];
      const event = id ? await store.log.get(scope, id) : undefined;
      const value = event && (file ? fileIn(event, Number(file)) : valueIn(event));
      if (value === undefined) throw new Error(`There is nothing with the handle "${handle}".`);
      const text = asText(value);
      const start = Math.max(offset, 0);
      const page = truncate(text.slice(start), PAGE);
      const end = start + page.length;
      return `${page}\n[${end < text.length ? `Next offset: ${end} of ${text.length}` : 'End'}]`;
    },
  });
}

function valueIn(event: EventData): Json | undefined {
  return event.type === 'tool_finished' ? event.output : 'content' in event ? event.content : undefined;
}

function fileIn(event: EventData, index: number): string | undefined {
  const file = event.type === 'turn_started' ? event.files?.filter(isText)[index] : undefined;
  return file && textOfFile(file as FileData);
}

import type { ModelRequest } from '../../agents/adapter.ts';
import { asPlainText } from '../../core/conversation/edits.ts';
import { type Entry, READ_MORE, SHOWN } from '../../core/conversation/fold.ts';
import { asCalled, listedIn } from '../../core/conversation/tool-search.ts';
import type { Definition } from '../../core/definition.ts';
import type { Message } from '../../core/messages.ts';
import type { RunRow } from '../../store/database.ts';
import { digest } from '../../util/hash.ts';
import { memoised } from '../../util/memoised.ts';
import { conversationKey } from './cache.ts';
import type { Recalled } from './recall.ts';

const pin = memoised((definition: Definition) => {
  const { instructions, output } = definition;
  const tools = listedIn(definition);
  return {
    tools: [...tools, READ_MORE],
    digest: digest(JSON.stringify([instructions, tools, output, READ_MORE, SHOWN])),
  };
});

/**
 * Builds the next request. `prefix` is a hash of what comes before the reply. Providers sign reasoning for that exact
 * context, so an earlier reply's native form is sent only if its prefix is the same.
 */
export function requestOf(run: RunRow, conversation: Recalled): { request: ModelRequest; prefix: string } {
  const { definition, clipped, answerNow, revision = '' } = conversation;
  const fixed = pin(definition);
  // An agent with no tools is not offered `read_more` until something has been cut short.
  const tools = definition.tools.length > 0 || clipped ? fixed.tools : [];
  const cacheKey = digest(conversationKey(run));
  const prefix = digest(`${cacheKey} ${fixed.digest} ${tools.length}${revision}`).slice(0, 12);

  const valid = (entry: Entry): Message[] => {
    if (entry.role !== 'assistant' || !entry.native || entry.prefix === prefix) return [entry];
    return [{ role: 'assistant', text: entry.text, calls: entry.calls }];
  };
  const called = definition.toolSearch ? conversation.messages.map(asCalled) : conversation.messages;
  const messages = called.map(asPlainText).flatMap(valid);
  const { instructions: system, output } = definition;
  return {
    prefix,
    request: { system, messages, tools, cacheKey, ...(output && { output }), ...(answerNow && { answerNow }) },
  };
}

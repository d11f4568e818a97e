// Applies the workarounds that are the same for every adapter. An adapter reads the others from `request.workarounds`.
import type { ModelRequest, WrittenCall } from '../../agents/adapter.ts';
import { READ_MORE } from '../../core/conversation/fold.ts';
import type { Workaround } from '../../core/repairs.ts';
import type { Message } from '../../core/messages.ts';
import { withPlainNames, withRealNames } from './property-names.ts';
import type { ProviderAdapter } from './reply.ts';
import { systemText } from './schemas.ts';
import { knownWorkarounds } from './servers.ts';
import { ThinkTags, withoutThinkTags } from './think-tags.ts';
import { NO_REPLY } from './transcript.ts';

/** The most tools that OpenAI's Chat Completions takes, and many servers like it. */
export const MAX_TOOLS = 128;

const REWRITES: Partial<Record<Workaround, (request: ModelRequest) => ModelRequest>> = {
  format_in_prompt: ({ output, ...request }) => ({ ...request, system: systemText(request.system, output) }),
  plain_property_names: withPlainNames,
  no_read_more(request) {
    if (request.tools.length <= MAX_TOOLS) return request;
    return { ...request, tools: request.tools.filter(({ name }) => name !== READ_MORE.name) };
  },
  alternate_roles: (request) => ({ ...request, messages: alternating(request.messages) }),
};

/** The request as an adapter gets it. */
export function rewritten(request: ModelRequest): ModelRequest {
  return (request.workarounds ?? []).reduce((before, name) => REWRITES[name]?.(before) ?? before, request);
}

/** Wraps an adapter of any kind, so that its requests have their workarounds and its replies no <think> tags. */
export function withWorkarounds(adapter: ProviderAdapter): ProviderAdapter {
  return async (model, given, stream) => {
    const workarounds = [...new Set([...knownWorkarounds(model), ...(given.workarounds ?? [])])];
    const request = workarounds.length > 0 ? { ...given, workarounds } : given;
    const tags = new ThinkTags((kind, text) => stream.onDelta(kind, text));
    const real = (call: WrittenCall) =>
      workarounds.includes('plain_property_names') ? withRealNames(request, call) : call;
    const reply = await adapter(model, rewritten(request), {
      ...stream,
      onCall: (call) => stream.onCall?.(real(call)),
      onDelta(kind, text) {
        stream.onActivity();
        tags.add(kind, text);
      },
    });
    tags.end();
    return withoutThinkTags({ ...reply, calls: reply.calls.map(real) });
  };
}

/** Joins users' messages that follow each other, and puts a reply between a tool's result and a user's message. */
export function alternating(messages: Message[]): Message[] {
  const result: Message[] = [];
  for (const message of messages) {
    const last = result.at(-1);
    if (message.role === 'user' && last?.role === 'user') {
      const files = [...(last.files ?? []), ...(message.files ?? [])];
      result.splice(-1, 1, {
        role: 'user',
        text: `${last.text}\n\n${message.text}`,
        ...(files.length > 0 && { files }),
      });
    } else if (message.role === 'user' && last?.role === 'tool') {
      result.push({ role: 'assistant', text: NO_REPLY, calls: [] }, message);
    } else result.push(message);
  }
  return result;
}

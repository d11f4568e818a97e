// Writes a conversation as an AI SDK prompt.
import type * as SDK from '@ai-sdk/provider';
import type { ModelRequest } from '../../../agents/adapter.ts';
import type { Model } from '../../../agents/model.ts';
import { asPlainText } from '../../../core/conversation/edits.ts';
import type { FileData, ToolResult } from '../../../core/messages.ts';
import { isObject } from '../../../util/json.ts';
import {
  type Dialect,
  isBlank,
  legalName,
  NO_REPLY,
  type PreparedReply,
  prepareMessages,
  resultText,
} from '../transcript.ts';

/** A part of an assistant message. A reply's native form is a list of these, with signatures in `providerOptions`. */
export type Part = Extract<SDK.LanguageModelV4Message, { role: 'assistant' }>['content'][number];

/** Whether the part calls one of the agent's tools, as opposed to a tool that the provider runs. */
export const isCall = (part: Part): part is SDK.LanguageModelV4ToolCallPart =>
  part.type === 'tool-call' && !part.providerExecuted;

const DIALECT: Dialect<Part[]> = {
  legalId: /^[!-~]+$/,
  callIds: (parts) => parts.filter(isCall).map((call) => call.toolCallId),
};

export function promptOf(model: Model, request: ModelRequest): SDK.LanguageModelV4Prompt {
  const userMessage = (text: string, files: FileData[] = []): SDK.LanguageModelV4Message => ({
    role: 'user',
    content: [...(isBlank(text) ? [] : [{ type: 'text' as const, text }]), ...files.map((file) => partOf(model, file))],
  });
  return prepareMessages(model, request, DIALECT).flatMap((message, index, all): SDK.LanguageModelV4Prompt => {
    if (message.role === 'user') return [userMessage(message.text, message.files)];
    if (message.role === 'assistant') {
      const reply = { role: 'assistant' as const, content: replay(message) };
      // Most models refuse a request that ends with their own message, unless that is a paused reply.
      return index === all.length - 1 && !message.native ? [reply, userMessage('Continue.')] : [reply];
    }
    // Many packages would write a file in a tool result as base64 text, so files follow in a user message.
    const files = message.results.flatMap(({ files = [] }) => files);
    const results = { role: 'tool' as const, content: message.results.map(resultPartOf) };
    return files.length > 0 ? [results, userMessage('Files from the results of these calls:', files)] : [results];
  });
}

function partOf({ languageModel }: Model, { mediaType, data, name }: FileData): SDK.LanguageModelV4FilePart {
  // Before version 4, `data` was the base64 text itself.
  const content = languageModel?.specificationVersion === 'v4' ? { type: 'data', data } : data;
  return { type: 'file', mediaType, filename: name, data: content as SDK.SharedV4FileData };
}

function resultPartOf(result: ToolResult): SDK.LanguageModelV4ToolResultPart {
  const output = { type: result.isError ? 'error-text' : 'text', value: resultText(result) } as const;
  return { type: 'tool-result', toolCallId: result.id, toolName: legalName(result.name), output };
}

/** The reply's original parts if they were kept, and otherwise its text and calls. */
function replay({ text, calls, native = [] }: PreparedReply<Part[]>): Part[] {
  const written = calls.map(({ id, name, input }) => ({
    type: 'tool-call' as const,
    toolCallId: id,
    toolName: name,
    input,
  }));
  const unmatched = [...written];
  const parts = native.flatMap((part): Part[] => {
    // Gemini may put a signature on an empty text.
    if (part.type === 'text') return isBlank(part.text) && !(part.text === '' && part.providerOptions) ? [] : [part];
    const call = isCall(part) && unmatched.shift();
    return call ? [{ ...part, ...call, input: isObject(part.input) ? part.input : call.input }] : [part];
  });
  while (parts.at(-1)?.type === 'reasoning') parts.pop();
  if (parts.length > 0) return parts;
  return text || calls.length === 0 ? [{ type: 'text', text: text || NO_REPLY }, ...written] : written;
}

/**
 * For a request in which the model may call no tool. Bedrock's package would drop the earlier calls and their results
 * from such a request, so they are written as text.
 */
export function withToolsAsText(request: ModelRequest): ModelRequest {
  if (request.tools.length === 0 && request.messages.every(({ role }) => role !== 'tool')) return request;
  return {
    ...request,
    tools: [],
    messages: request.messages.map((message) => asPlainText({ ...message, asText: true })),
  };
}

// Gives tools' properties names that Anthropic accepts, and turns the model's arguments back to the real names.
import { unescape } from 'node:querystring';
import type { ModelRequest, WrittenCall } from '../../agents/adapter.ts';
import type { Message, ToolSchema } from '../../core/messages.ts';
import { shortDigest } from '../../util/hash.ts';
import { propertiesOf } from '../../util/json-schema.ts';
import { isObject, isTooDeep, type Json, type JsonObject, parseJson } from '../../util/json.ts';
import { memoised } from '../../util/memoised.ts';
import { rewrite } from './schemas.ts';

const PLAIN = /^[\w.-]{1,64}$/;

/** The hash keeps an alias apart from every other key, so arguments can be renamed without reading their schema. */
const aliasOf = (name: string) => `${name.replace(/[^\w.-]/g, '').slice(0, 55)}_${shortDigest(name)}`;

const renamedTool = memoised((tool: ToolSchema) => {
  const aliases = new Map<string, string>();
  function rename(name: Json): Json {
    if (typeof name !== 'string' || PLAIN.test(name)) return name;
    aliases.set(name, aliasOf(name));
    return aliasOf(name);
  }
  const input = rewrite(tool.input, (node) => {
    const properties = Object.entries(propertiesOf(node)).map(([name, schema]) => [rename(name), schema]);
    return {
      ...node,
      ...(properties.length > 0 && { properties: Object.fromEntries(properties) as JsonObject }),
      ...(Array.isArray(node.required) && { required: node.required.map(rename) }),
      ...(typeof node.$ref === 'string' && { $ref: renamedPointer(node.$ref) }),
    };
  });
  const names = new Map([...aliases].map(([name, alias]) => [alias, name]));
  const note = [...names].map(([alias, name]) => `\nThe property ${alias} stands for ${JSON.stringify(name)}.`);
  const description = tool.description + note.join('');
  return { tool: aliases.size > 0 ? { ...tool, description, input } : tool, aliases, names };
});

function renamedPointer(pointer: string): string {
  return pointer.replace(/(?<=\/properties\/)[^/]+/g, (escaped) => {
    const name = unescape(escaped).replaceAll('~1', '/').replaceAll('~0', '~');
    return PLAIN.test(name) ? escaped : aliasOf(name);
  });
}

function renamedKeys<Value extends Json>(value: Value, names: Map<string, string>): Value {
  if (Array.isArray(value)) return value.map((item) => renamedKeys(item, names)) as Value;
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [names.get(key) ?? key, renamedKeys(item as Json, names)]);
  return Object.fromEntries(entries) as Value;
}

/** The tools that have a property to rename, by name. */
function affectedIn({ tools }: ModelRequest) {
  const affected = tools.map(renamedTool).filter(({ aliases }) => aliases.size > 0);
  return new Map(affected.map((renamed) => [renamed.tool.name, renamed]));
}

export const hasUnusualNames = (request: ModelRequest) => affectedIn(request).size > 0;

export function withPlainNames(request: ModelRequest): ModelRequest {
  const affected = affectedIn(request);
  if (affected.size === 0) return request;
  const messages = request.messages.map((message): Message => {
    if (message.role !== 'assistant' || !message.calls.some(({ name }) => affected.has(name))) return message;
    const calls = message.calls.map((call) => {
      const aliases = affected.get(call.name)?.aliases;
      return aliases ? { ...call, input: renamedKeys(call.input, aliases) } : call;
    });
    return { ...message, calls };
  });
  return { ...request, messages, tools: request.tools.map((tool) => renamedTool(tool).tool) };
}

/** `request` is the one with the real names. */
export function withRealNames(request: ModelRequest, call: WrittenCall): WrittenCall {
  const tool = request.tools.find(({ name }) => name === call.name);
  const names = tool && renamedTool(tool).names;
  const input = names?.size ? parseJson(call.arguments) : undefined;
  if (!names || input === undefined || isTooDeep(input)) return call;
  return { ...call, arguments: JSON.stringify(renamedKeys(input, names)) };
}

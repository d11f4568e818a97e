// The MCP SDK refuses a server's whole list of tools if one tool has a malformed field, such as a schema with no `type`.
import type { Transport } from '@modelcontextprotocol/client';
import { isObject, type Json, type JsonObject } from '../../../util/json.ts';

/** Call this once the client has connected. It mends each list of tools before the SDK reads it. */
export function mendListings(transport: Transport): void {
  const { onmessage } = transport;
  transport.onmessage = (message, extra) => {
    const result = 'result' in message && isObject(message.result) ? message.result : {};
    if (Array.isArray(result.tools)) result.tools = result.tools.filter(isObject).map(mended);
    onmessage?.(message, extra);
  };
}

/** Some servers write `null` for a field that they leave out. */
function withoutNulls(value: Json | undefined): JsonObject {
  return Object.fromEntries(Object.entries(isObject(value) ? value : {}).filter(([, inner]) => inner !== null));
}

/** The output schema is dropped, since results are not checked against it. */
function mended(listed: JsonObject): JsonObject {
  const { inputSchema, annotations, outputSchema: _, ...tool } = withoutNulls(listed);
  const schema = withoutNulls(inputSchema);
  if (!isObject(schema.properties)) delete schema.properties;
  if (!Array.isArray(schema.required)) delete schema.required;
  return { ...tool, annotations: withoutNulls(annotations), inputSchema: { ...schema, type: 'object' } };
}

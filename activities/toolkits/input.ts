// Plain JSON Schema, so that importing a toolkit loads no schema library.
import type { JsonObject } from '../../workflows/json.ts';

export function fields(required: Record<string, JsonObject>, optional: Record<string, JsonObject> = {}): JsonObject {
  const properties = { ...required, ...optional };
  return { type: 'object', properties, required: Object.keys(required), additionalProperties: false };
}

export function text(description: string): JsonObject {
  return { type: 'string', minLength: 1, description };
}

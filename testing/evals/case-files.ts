// Reads cases from a CSV, JSONL or JSON file. Where a file could be read in two ways, it is refused.
import { createReadStream } from 'node:fs';
import { extname } from 'node:path';
import { parse } from 'csv-parse/sync';
import type { AgentDefinition } from '../../agents/agent.ts';
import { jsonSchemaOf, type Schema } from '../../agents/schema.ts';
import { preview } from '../../core/ref.ts';
import { bytesOf } from '../../integrations/documents/bytes.ts';
import { decode } from '../../integrations/documents/decode.ts';
import { messageOf } from '../../util/errors.ts';
import { propertiesOf } from '../../util/json-schema.ts';
import { isObject, type Json, type JsonObject } from '../../util/json.ts';

/** A case that is yet to be checked. `place` says where it was written, for errors. */
export type Written = { place: string; value: unknown };

const MAX_BYTES = 64 * 1024 * 1024;
const DELIMITERS = [',', ';', '\t', '|'];
/** A title and notes may come before the header, within this many lines. */
const HEADER_WITHIN = 20;
const COLUMN =
  /^(?:(id|input|turns|expected|user|tenant|context|approve|answers|metadata)|(input|context|answers|metadata)\.(.+))$/i;

export async function readCaseFile(path: string, agent: AgentDefinition): Promise<Written[]> {
  const kind = extname(path).toLowerCase();
  if (!/^\.(csv|tsv|jsonl|ndjson|json)$/.test(kind))
    throw new Error('A case file ends in .csv, .tsv, .jsonl or .json.');
  const text = decode(await bytesOf(createReadStream(path), MAX_BYTES), {});
  const lines = text.split(/\r\n|\r|\n/);
  if (kind.endsWith('sv')) return readTable(lines, agent);
  if (kind !== '.json') {
    const read = (line: string, place: string) => (line.trim() ? { place, value: readJson(line, place) } : []);
    return lines.flatMap((line, index) => read(line, `line ${index + 1}`));
  }
  const list = readJson(text, 'It');
  if (!Array.isArray(list)) throw new Error('It must hold a list of cases.');
  return list.map((value, index) => ({ place: `case ${index + 1}`, value }));
}

function readJson(text: string, what: string): Json {
  function refuseRounding(_: string, value: unknown): unknown {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    throw new Error('it has a number too large to keep exactly. Put the number in quotes');
  }
  try {
    return JSON.parse(text, refuseRounding) as Json;
  } catch (error) {
    throw new Error(`${what} is not JSON that can be read: ${messageOf(error)}.`);
  }
}

const CSV = { relax_column_count: true, trim: true, record_delimiter: '\n' };

function readTable(lines: string[], agent: AgentDefinition): Written[] {
  const { at, delimiter, names } = headerOf(lines);
  const columns = names.map((name, index) => {
    const [, whole, group, key] = COLUMN.exec(name) ?? [];
    const field = (whole ?? group)?.toLowerCase();
    if (field || name === '') return { name, field, key };
    const fix = `To keep it for the scorers, name it metadata.${name}`;
    throw new Error(`Column ${index + 1} is "${name}", and a case has no such field. ${fix}.`);
  });
  for (const column of columns) {
    const twin = columns.find(
      ({ field, key }) => field === column.field && (!key || !column.key || key === column.key),
    );
    if (column.field && twin !== column) throw new Error(`The columns "${twin!.name}" and "${column.name}" overlap.`);
  }

  // The header and the lines above it are replaced by empty lines, so that the parser's line numbers are the file's.
  const body = '\n'.repeat(at + 1) + lines.slice(at + 1).join('\n');
  const written: Written[] = [];
  function readRow(cells: string[], { lines: line }: { lines: number }): null {
    const place = `line ${line}`;
    if (cells.every((cell) => cell === '') || names.every((name, index) => name === cells[index])) return null;
    if (
      cells.some((cell, index) => cell !== '' && !columns[index]?.field) ||
      cells.length <= names.findLastIndex(Boolean)
    ) {
      const fix = `Put quotes around text that has a line break or ${JSON.stringify(delimiter)} in it`;
      throw new Error(`The cells of ${place} do not line up with the header. ${fix}.`);
    }
    const value: JsonObject = {};
    for (const [index, { name, field, key }] of columns.entries()) {
      const cell = cells[index];
      if (!field || !cell) continue;
      const read = isText(agent, field, key)
        ? cell
        : readJson(asJson(cell), `In ${place}, ${name} ("${preview(cell, 40)}")`);
      value[field] = key ? { ...(value[field] as JsonObject), [key]: read } : read;
    }
    written.push({ place, value });
    return null;
  }
  parse(body, { ...CSV, delimiter, on_record: readRow });
  return written;
}

/** The header is the first line with a column for the input. */
function headerOf(lines: string[]): { at: number; delimiter: string; names: string[] } {
  for (const [at, line] of lines.slice(0, HEADER_WITHIN).entries()) {
    const [best] = DELIMITERS.map((delimiter) => {
      const [names = []] = parse(line, { ...CSV, delimiter, skip_records_with_error: true });
      return { at, delimiter, names: names.map((name) => name.trim()) };
    })
      .filter(({ names }) => names.some((name) => /^(input(\..+)?|turns)$/i.test(name)))
      .sort((a, b) => b.names.length - a.names.length);
    if (best) return best;
  }
  throw new Error('It needs a header with a column named input, input.FIELD or turns.');
}

/** Spreadsheets write TRUE and FALSE. */
const asJson = (cell: string) => (/^(true|false)$/i.test(cell) ? cell.toLowerCase() : cell);

/** A cell is text, so that 007 stays as it is, unless its field or the agent's schema needs something else. */
function isText(agent: AgentDefinition, field: string, key: string | undefined): boolean {
  const schemas: Record<string, Schema | undefined> = {
    input: agent.input,
    context: agent.context,
    expected: agent.output,
  };
  if (!key && !['id', 'user', 'tenant', 'input', 'expected'].includes(field)) return false;
  const whole = schemas[field] && jsonSchemaOf(schemas[field]);
  return allowsText(key ? propertiesOf(whole)[key] : whole);
}

function allowsText(schema: Json | undefined): boolean {
  if (!isObject(schema)) return true;
  const choices = schema.anyOf ?? schema.oneOf;
  return Array.isArray(choices) ? choices.some(allowsText) : [schema.type ?? 'string'].flat().includes('string');
}

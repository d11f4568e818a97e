// Finds and reads skills, as https://agentskills.io/specification describes them.
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { parse } from 'yaml';
import { messageOf } from '../../util/errors.ts';
import { isObject } from '../../util/json.ts';
import { isSkipped } from '../../util/paths.ts';
import { checkSize, encodingOf } from '../documents/bytes.ts';
import { contentOf, MAX_FILE_BYTES } from '../documents/files.ts';

type Skill = { name: string; description: string; body: string; folder: string; isForModel: boolean };

const MAX_SKILL_BYTES = 1_000_000;
const MAX_DESCRIPTION = 1024;
const MAX_NAME = 64;
/** How many levels of folders may group the skills. */
const MAX_DEPTH = 4;
const MAX_LISTED_FILES = 200;

const isSkillFile = (name: string) => name.toLowerCase() === 'skill.md';
const isTrue = (value: unknown) => typeof value === 'string' && /^(true|yes|on)$/i.test(value);

/** The skills under some folders. Each use sees the files as they are now, and parses only those that have changed. */
export class SkillFolders {
  readonly #paths: string[];
  readonly #parsed = new Map<string, { version: string; skill: Skill }>();

  constructor(paths: string[]) {
    this.#paths = paths;
  }

  /** The skills that the model may use. Throws one error that names every bad file. */
  async list(): Promise<Skill[]> {
    const { skills, problems } = await this.#scan();
    if (problems.length > 0) throw new Error(problems.join('\n'));
    if (skills.length === 0)
      throw new Error(`There is no skill in ${this.#paths.join(' or ')}. A skill is a folder with a SKILL.md.`);
    return skills;
  }

  /** A skill's instructions with the names of its other files, or else one of those files. */
  async read(name: string, file = ''): Promise<string | Blob> {
    const skill = await this.#find(name);
    if (file && !isSkillFile(file)) return readInside(skill, file);
    const files = (await filesIn(skill.folder)).filter((path) => !isSkillFile(path));
    const more = files.length > MAX_LISTED_FILES ? [`and ${files.length - MAX_LISTED_FILES} more`] : [];
    const listing = ['\n\nThe other files of this skill:', ...files.slice(0, MAX_LISTED_FILES), ...more].join('\n');
    return skill.body + (files.length > 0 ? listing : '');
  }

  /** Looks first where the skill was last seen, so that reading one skill does not scan them all. */
  async #find(name: string): Promise<Skill> {
    const isIt = (skill?: Skill): skill is Skill => skill?.name === name && skill.isForModel;
    const [file] = [...this.#parsed].find(([, { skill }]) => isIt(skill)) ?? [];
    const known = file === undefined ? undefined : await this.#load(file).catch(() => undefined);
    if (isIt(known)) return known;
    const { skills } = await this.#scan();
    const skill = skills.find(isIt);
    if (skill) return skill;
    throw new Error(`There is no skill "${name}". There are: ${skills.map((one) => one.name).join(', ')}`);
  }

  async #scan() {
    const found = this.#paths.map((path) =>
      skillFilesIn(path, MAX_DEPTH).catch((error: unknown) => {
        throw new Error(`The skills in ${path} cannot be read: ${messageOf(error)}`);
      }),
    );
    const files = (await Promise.all(found)).flat();
    const byName = new Map<string, Skill>();
    const problems: string[] = [];
    for (const file of files) {
      try {
        const skill = await this.#load(file);
        const other = byName.get(skill.name);
        if (other) throw new Error(`its name "${skill.name}" is also that of the skill in ${other.folder}`);
        if (skill.isForModel) byName.set(skill.name, skill);
      } catch (error) {
        problems.push(`${file}: ${messageOf(error)}`);
      }
    }
    return { skills: [...byName.values()], problems };
  }

  async #load(file: string): Promise<Skill> {
    const { size, ctimeMs } = await stat(file);
    checkSize(size, MAX_SKILL_BYTES);
    const version = `${size} ${ctimeMs}`;
    if (this.#parsed.get(file)?.version !== version) {
      const text = contentIn(await readFile(file));
      if (typeof text !== 'string') throw new Error('it is not text');
      this.#parsed.set(file, { version, skill: parseSkill(text, dirname(file)) });
    }
    return this.#parsed.get(file)!.skill;
  }
}

/** In the order of their paths, so that the system prompt is the same on every worker. */
async function skillFilesIn(folder: string, depth: number): Promise<string[]> {
  const names = (await readdir(folder)).filter((name) => !isSkipped(name)).sort();
  const own = names.find(isSkillFile);
  if (own) return [join(folder, own)];
  const found = names.map(async (name) => {
    // Installers link a skill's folder into place, so links are followed here.
    const isFolder = depth > 0 && (await stat(join(folder, name))).isDirectory();
    return isFolder ? skillFilesIn(join(folder, name), depth - 1) : [];
  });
  return (await Promise.all(found)).flat();
}

async function filesIn(folder: string): Promise<string[]> {
  const entries = (await readdir(folder, { withFileTypes: true })).filter(({ name }) => !isSkipped(name));
  const found = entries.map(async (entry) => {
    if (!entry.isDirectory()) return entry.isFile() ? [entry.name] : [];
    return (await filesIn(join(folder, entry.name))).map((path) => `${entry.name}/${path}`);
  });
  return (await Promise.all(found)).flat().sort();
}

/**
 * Refuses a link that leads out of the skill, and a hidden file, which may hold secrets as `.env` does. All cases get the
 * same error, so that it reveals nothing about other files.
 */
async function readInside({ name, folder }: Skill, file: string): Promise<string | Blob> {
  const base = await realpath(folder);
  const path = await realpath(resolve(base, file.replaceAll('\\', '/'))).catch(() => base);
  const inner = relative(base, path);
  const found = !isAbsolute(inner) && !inner.split(sep).some(isSkipped) && (await stat(path));
  if (!found || !found.isFile())
    throw new Error(`The skill "${name}" has no file "${file}". Read the skill itself for a list of its files.`);
  checkSize(found.size, MAX_FILE_BYTES);
  return contentIn(await readFile(path));
}

function contentIn(bytes: Uint8Array): string | Blob {
  return contentOf(bytes, { type: `text/plain; charset=${encodingOf(bytes, false)}` });
}

function parseSkill(text: string, folder: string): Skill {
  const [, yaml, body = ''] = /^\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)/ms.exec(text.replace(/\r\n?/g, '\n')) ?? [];
  if (yaml === undefined || !text.trimStart().startsWith('---'))
    throw new Error('it must begin with a name and a description, between two lines of ---');
  const fields = parseFields(yaml);
  if (!isObject(fields)) throw new Error('its front matter must have the lines "name:" and "description:"');
  const { name = basename(folder), description } = fields;
  return {
    name: oneLine('name', name, MAX_NAME),
    description: oneLine('description', description, MAX_DESCRIPTION),
    body: body.trim(),
    folder,
    isForModel: !isTrue(fields['disable-model-invocation']),
  };
}

/** Every value is read as text, so that a name such as `2024` stays as it is written. */
function parseFields(yaml: string): unknown {
  // YAML refuses an unquoted value with a colon in it, and cuts it short at " #". Skills that are in use have both.
  const quoted = yaml
    .replaceAll('\u00a0', ' ')
    .replace(
      /^(description|argument-hint|compatibility):[ \t]+([^\s"'|>].*(?:\n[ \t]+.*)*)/gm,
      (_, key: string, value: string) => `${key}: ${JSON.stringify(value)}`,
    );
  try {
    return parse(quoted, { schema: 'failsafe', logLevel: 'error' });
  } catch (error) {
    throw new Error(`its front matter is not valid YAML: ${messageOf(error).split(/ at line \d/)[0]}`);
  }
}

function oneLine(field: string, value: unknown, longest: number): string {
  const line = typeof value === 'string' ? value.trim().replace(/\s+/g, ' ') : '';
  if (!line) throw new Error(`it needs a ${field}, as text`);
  const { length } = Array.from(line);
  if (length > longest) throw new Error(`its ${field} has ${length} characters, and the limit is ${longest}`);
  return line;
}

// The prompt files of a config. Each look-up reads the file again, and compiles it only if it has changed.
import { existsSync, globSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { AgentDefinition } from '../../agents/agent.ts';
import type { Config } from '../../agents/config.ts';
import { messageOf } from '../../util/errors.ts';
import { isObject, type Json } from '../../util/json.ts';
import { isSkipped } from '../../util/paths.ts';
import { compile, type Compiled } from './compile.ts';
import { type Mistake, tidy } from './mistakes.ts';
import { EXTENSION, idIn, readInside, withoutExtension } from './paths.ts';

/** `texts` holds each file that compiling tried to read, even a missing one, so that any change to them is noticed. */
type Loaded = { compiled: Compiled; texts: Map<string, string | Error | undefined> };

export class PromptFolder {
  readonly #config: Config;
  readonly #inCode: Map<string, AgentDefinition>;
  readonly #path: string;
  /** Where `prompts` names one file, the files around it serve only as its includes and subagents. */
  readonly #only?: string;
  readonly #loaded = new Map<string, Loaded>();
  readonly #pinned = new LRUCache<string, Promise<Compiled | undefined>>({ max: 200 });

  constructor(config: Config, inCode: Map<string, AgentDefinition>) {
    const path = resolve(config.root ?? '.', config.prompts!);
    this.#config = config;
    this.#inCode = inCode;
    this.#only = path.endsWith(EXTENSION) ? withoutExtension(basename(path)) : undefined;
    this.#path = this.#only ? dirname(path) : path;
  }

  ids(): string[] {
    if (this.#only) return [...new Set([this.#only, ...this.#loaded.keys()])];
    const files = globSync(`**/*${EXTENSION}`, { cwd: this.#path, exclude: (path) => isSkipped(basename(path)) });
    return files.flatMap((file) => idIn(this.#path, join(this.#path, file)) ?? []).sort();
  }

  /** The agent as it is now, if its file has no mistake. */
  async find(id: string): Promise<AgentDefinition | undefined> {
    const compiled = await this.load(id);
    return compiled && (await this.#mistakesIn(compiled)).length === 0 ? compiled.agent : undefined;
  }

  /** The agent as it was when a run started. `source` holds the texts of its files, which the run recorded. */
  async restore(id: string, source: Json): Promise<AgentDefinition | undefined> {
    const key = JSON.stringify([id, source]);
    if (!this.#pinned.has(key)) {
      const texts = new Map(Object.entries(isObject(source) ? source : {}) as [string, string][]);
      this.#pinned.set(key, compile(this.#config, { read: (name) => texts.get(name), nameOf: this.#nameOf }, id));
    }
    return (await this.#pinned.get(key))?.agent;
  }

  /** The mistakes that keep the agent `id` from starting. Empty if there is no such file. */
  async obstacles(id: string): Promise<Mistake[]> {
    const compiled = await this.load(id);
    const mistakes = compiled ? await this.#mistakesIn(compiled) : [];
    if (mistakes.length > 0 || !compiled?.isSnippet) return mistakes;
    const message =
      'With no front matter, a file can only be included. Put provider and model between two lines of ---.';
    return [{ file: this.#nameOf(id), line: 1, message }];
  }

  /** The mistakes of all files. */
  async mistakes(): Promise<Mistake[]> {
    if (!existsSync(this.#path)) return [{ file: this.#config.prompts!, message: 'There is no such prompts folder.' }];
    const mistakes: Mistake[] = [];
    for (const id of this.ids()) {
      const compiled = await this.load(id);
      const file = this.#nameOf(id);
      if (!compiled) mistakes.push({ file, message: 'This is not a file inside the prompts folder.' });
      else mistakes.push(...(await this.#mistakesIn(compiled)));
      if (this.#inCode.has(id) && !compiled?.isSnippet) {
        mistakes.push({ file, line: 1, message: `The config has an agent "${id}" too. Rename one of them.` });
      }
    }
    return tidy(mistakes);
  }

  async load(id: string): Promise<Compiled | undefined> {
    const known = this.#loaded.get(id);
    if (known && [...known.texts].every(([name, text]) => this.#read(name) === text)) return known.compiled;

    const texts: Loaded['texts'] = new Map();
    const read = (name: string) => {
      if (!texts.has(name)) texts.set(name, this.#read(name));
      const text = texts.get(name);
      if (text instanceof Error) throw text;
      return text;
    };
    const compiled = await compile(this.#config, { read, nameOf: this.#nameOf }, id);
    if (compiled) this.#loaded.set(id, { compiled, texts });
    else this.#loaded.delete(id);
    return compiled;
  }

  /**
   * The file's own mistakes, and its subagents that are missing or are not agents. Other mistakes in a subagent are
   * reported for that file.
   */
  async #mistakesIn({ mistakes, needs }: Compiled): Promise<Mistake[]> {
    const found = [...mistakes];
    for (const [id, place] of needs.subagents) {
      if (this.#inCode.has(id)) continue;
      const child = await this.load(id);
      if (!child) {
        found.push({ ...place, message: `There is no subagent "${id}", in the config or in ${this.#nameOf(id)}.` });
      } else if (child.type !== 'agent' && child.mistakes.length === 0) {
        found.push({ ...place, message: `To be a subagent, ${this.#nameOf(id)} needs type: agent.` });
      }
    }
    return tidy(found);
  }

  #read(id: string): string | Error | undefined {
    try {
      const bytes = readInside(this.#path, id);
      return bytes && new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    } catch (error) {
      return new Error(`It cannot be read as UTF-8 text: ${messageOf(error)}`);
    }
  }

  readonly #nameOf = (id: string) => relative(resolve(this.#config.root ?? '.'), join(this.#path, id + EXTENSION));
}

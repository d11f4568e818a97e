import { checkOptions, checkRange } from './errors.ts';
import { checkModel, type Model } from './model.ts';
import type { RunInfo } from './tool.ts';

type Scalar = string | number | boolean;

/** As a filter, every key has to match, and a list matches by any of its values. */
export type Metadata = Record<string, Scalar | Scalar[]>;

export type SearchMode = 'keyword' | 'vector' | 'hybrid';

export type KnowledgeSource = { metadata?: Metadata } & (
  | { path: string }
  | { url: string; headers?: Record<string, string> }
  | { name: string; text: string; title?: string }
);

/** A model behind an `/embeddings` endpoint, or your own function. Another `id` means other vectors. */
export type Embedder =
  | (Model & { dimensions?: number })
  | { id: string; embed(texts: string[], signal?: AbortSignal): Promise<ArrayLike<number>[]> };

export interface KnowledgeOptions {
  /** What it is stored under. The model's tool is `search_NAME`. */
  name: string;
  /** Tells the model what it can find here. */
  description?: string;
  /** A string is a URL, a file or a folder. */
  sources: (string | KnowledgeSource)[];
  /** Default: none, or `openai/text-embedding-3-small` where `search` needs one. */
  embedder?: string | Embedder;
  /** Default: `hybrid` with an embedder, and `keyword` without. */
  search?: SearchMode;
  /** In characters. Default 2,000, with a tenth of that as overlap. */
  chunk?: { size?: number; overlap?: number };
  /** Passages for each search. Default 5. */
  results?: number;
  /** What an agent's searches are held to. The model cannot change it. */
  filter?: Metadata | ((run: RunInfo) => Metadata | Promise<Metadata>);
  /** Default true: each process brings the knowledge up to date before its first search. */
  autoLoad?: boolean;
}

export interface Knowledge extends KnowledgeOptions {
  sources: KnowledgeSource[];
  embedder?: Embedder;
  search: SearchMode;
  chunk: { size: number; overlap: number };
  results: number;
}

export type SearchOptions = { limit?: number; filter?: Metadata; mode?: SearchMode; signal?: AbortSignal };

/** `score` orders the passages of one search, and means nothing beyond it. */
export type Passage = {
  source: string;
  title?: string;
  heading?: string;
  text: string;
  metadata: Metadata;
  score: number;
};

const OPTIONS = 'name description sources embedder search chunk results filter autoLoad';
const DEFAULT_EMBEDDER = 'openai/text-embedding-3-small';
const MODES = ['keyword', 'vector', 'hybrid'];

export function defineKnowledge(options: KnowledgeOptions): Knowledge {
  const { name, sources, search = options.embedder ? 'hybrid' : 'keyword', results = 5, filter } = options;
  if (typeof name !== 'string' || !/^[\w-]{1,57}$/.test(name)) {
    throw new TypeError('Knowledge needs a name of 1 to 57 letters, digits, "_" and "-".');
  }
  const what = `The knowledge "${name}"`;
  checkOptions(what, options, OPTIONS);
  if (!Array.isArray(sources) || sources.length === 0) throw new TypeError(`${what} needs a list of sources.`);
  checkSearch(what, { mode: search, limit: results, filter: typeof filter === 'function' ? undefined : filter });

  checkOptions(`${what}: chunk`, options.chunk ?? {}, 'size overlap');
  const { size = 2000, overlap = Math.floor(size / 10) } = options.chunk ?? {};
  checkRange(`${what}: chunk.size`, size, 100, 20_000);
  checkRange(`${what}: chunk.overlap`, overlap, 0, Math.floor(size / 2));

  const choice = options.embedder ?? (search === 'keyword' ? undefined : DEFAULT_EMBEDDER);
  const embedder = choice === undefined ? undefined : readEmbedder(what, choice);
  const read = sources.map((source) => readSource(what, source));
  const names = read.flatMap((source) => ('name' in source ? source.name : [])).sort();
  const twice = names.find((one, index) => one === names[index + 1]);
  if (twice) throw new TypeError(`${what} has two sources named "${twice}".`);
  return { ...options, sources: read, embedder, search, chunk: { size, overlap }, results };
}

export function checkSearch(what: string, { mode, limit, filter }: SearchOptions): void {
  if (mode !== undefined && !MODES.includes(mode)) {
    throw new TypeError(`${what}: "${mode}" is not a kind of search. There are: ${MODES.join(', ')}`);
  }
  if (limit !== undefined) checkRange(`${what}: the number of results`, limit, 1, 100);
  if (filter !== undefined) checkMetadata(`${what}: the filter`, filter);
}

/** An undefined value is refused: a filter on a missing user must not turn into no filter. */
export function checkMetadata(what: string, metadata: Metadata): void {
  if (typeof metadata !== 'object' || metadata === null) throw new TypeError(`${what} must be an object.`);
  for (const [key, value] of Object.entries(metadata)) {
    if ([value].flat().every((one) => ['string', 'number', 'boolean'].includes(typeof one))) continue;
    throw new TypeError(`${what} needs text, a number, a boolean or a list of them for "${key}".`);
  }
}

function readEmbedder(what: string, choice: string | Embedder): Embedder {
  const isOwn = typeof choice === 'object' && 'embed' in choice;
  const embedder = isOwn ? choice : checkModel(choice);
  const isValid =
    'embed' in embedder
      ? typeof embedder.embed === 'function' && typeof embedder.id === 'string'
      : ['openai', 'compatible'].includes(embedder.provider);
  if (isValid) return embedder;
  throw new TypeError(`${what}: an embedder is an OpenAI model, a compatible one, or { id, embed }.`);
}

function readSource(what: string, given: string | KnowledgeSource): KnowledgeSource {
  const source = typeof given !== 'string' ? given : /^https?:\/\//i.test(given) ? { url: given } : { path: given };
  const fields = 'url' in source ? 'url headers' : 'path' in source ? 'path' : 'name text title';
  checkOptions(`${what}: a source`, source, `${fields} metadata`);
  checkMetadata(`${what}: a source's metadata`, source.metadata ?? {});
  if ('url' in source) {
    const url = URL.parse(source.url);
    if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return source;
    throw new TypeError(`${what}: a URL starts with http:// or https://, and credentials go in its headers.`);
  }
  if ('path' in source ? source.path : source.name && typeof source.text === 'string') return source;
  throw new TypeError(`${what}: a source is { path }, { url } or { name, text }.`);
}

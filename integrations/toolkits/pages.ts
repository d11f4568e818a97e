import { checkOptions } from '../../agents/errors.ts';
import type { Tool, Toolkit } from '../../agents/tool.ts';
import { anyOf } from '../../util/abort.ts';
import { type Duration, milliseconds } from '../../util/duration.ts';
import { fields, text } from '../../util/json-schema.ts';
import { isMocked, MOCKED } from './mocks.ts';
import type { CallOptions } from './request.ts';

/** Options for `pageReader()`. */
export interface PageReaderOptions {
  /** Private origins that may be read, such as `http://wiki.internal:8080`. Default: none. */
  allow?: string[];
  /** The size limit for one page, in bytes after decompression. Default 5,000,000. */
  maxBytes?: number;
  /** The time limit for one page, including redirects. Default 30 seconds. */
  timeout?: Duration;
}

/** A page as plain text. `url` is its address after redirects, and `mocked` is present if it comes from a mock. */
export type Page = { url: string; title?: string; text: string; mocked?: true };

/** The toolkit that `pageReader()` returns. */
export interface PageReader extends Toolkit {
  /** Reads a page from your own code, with the same limits as the tool. */
  read(url: string, options?: CallOptions): Promise<Page>;
}

/** Gives the model `read_page`, which returns the text of a public web page. */
export function pageReader(options: PageReaderOptions = {}): PageReader {
  checkOptions('pageReader()', options, 'allow maxBytes timeout');
  const timeout = milliseconds(options.timeout ?? '30s', 'pageReader(): timeout');
  const allow = (options.allow ?? []).map((origin) => {
    if (/^https?:\/\//i.test(origin)) return new URL(origin).origin;
    throw new TypeError(`pageReader(): allow takes origins, such as https://host, not "${origin}".`);
  });

  async function read(url: string, call?: CallOptions): Promise<Page> {
    if (isMocked()) return { ...MOCKED, url, title: 'Mocked page', text: 'The page was not fetched.' };
    const { fetchPage } = await import('./fetch-page.ts');
    const signal = anyOf(AbortSignal.timeout(timeout), call?.signal);
    return fetchPage(url, { allow, maxBytes: options.maxBytes ?? 5_000_000, signal });
  }
  const readPage: Tool<{ url: string }> = {
    name: 'read_page',
    description: 'Read the text of a web page.',
    input: fields({ url: text('An http or https URL.') }),
    readOnly: true,
    async run({ url }, context) {
      const page = await read(url, context);
      context.cite({ source: page.url, title: page.title });
      return page;
    },
  };
  return { name: 'pages', tools: [readPage], read };
}

// Fetches a URL that a model chose, and refuses private addresses. The address is checked each time a connection opens,
// so a redirect or a DNS answer cannot get around the check.
import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Agent, buildConnector, fetch } from '../../util/undici/index.ts';
import { bytesOf, encodingOf } from '../documents/bytes.ts';
import { charsetIn } from '../documents/charset.ts';
import { readHtml } from '../documents/html.ts';
import type { Page } from './pages.ts';
import { reasonOf } from './request.ts';

type Bounds = { allow: string[]; maxBytes: number; signal: AbortSignal };

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

export function isPublic(address: string): boolean {
  const parsed = ipaddr.process(address);
  return parsed.range() === 'unicast' && (parsed.kind() === 'ipv4' || parsed.match(GLOBAL_IPV6));
}

const refusal = (host: string) => new Error(`${host} is a private address`);

const publicLookup: LookupFunction = (host, options, done) => {
  lookup(host, options, (error, found, family) => {
    const addresses = error ? [] : typeof found === 'string' ? [found] : found.map(({ address }) => address);
    done(addresses.every(isPublic) ? error : refusal(host), found, family);
  });
};

function restrictedAgent(allow: string[]): Agent {
  const [anywhere, publicOnly] = [buildConnector({}), buildConnector({ lookup: publicLookup })];
  return new Agent({
    connect(target, done) {
      const { protocol, host, hostname } = target;
      if (allow.includes(`${protocol}//${host}`)) anywhere(target, done);
      else if (isIP(hostname) && !isPublic(hostname)) done(refusal(hostname), null);
      else publicOnly(target, done);
    },
  });
}

export async function fetchPage(url: string, { allow, maxBytes, signal }: Bounds): Promise<Page> {
  if (!/^https?:$/.test(URL.parse(url)?.protocol ?? '')) throw new Error(`"${url}" is not an http or https URL.`);
  const dispatcher = restrictedAgent(allow);
  try {
    const response = await fetch(url, {
      dispatcher,
      signal,
      headers: { accept: 'text/html, text/*;q=0.9, */*;q=0.1' },
    });
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    const type = response.headers.get('content-type')?.toLowerCase() ?? 'text/html';
    if (!/^text\/|[/+](json|xml)\s*(;|$)/.test(type)) throw new Error(`it is ${type}, not text`);
    const [bytes, isHtml] = [await bytesOf(response.body, maxBytes), type.includes('html')];
    const text = new TextDecoder(encodingOf(bytes, isHtml, charsetIn(type))).decode(bytes);
    return { url: response.url, ...(isHtml ? readHtml(text) : { text }) };
  } catch (error) {
    throw new Error(`${url} cannot be read: ${reasonOf(error)}.`);
  } finally {
    await dispatcher.destroy();
  }
}

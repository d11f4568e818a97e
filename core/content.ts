// What messages, replies and results hold besides their text.
import type { Json } from '../util/json.ts';
import type { Ref } from './ref.ts';

/** An image, a PDF, or the text of a document as `text/plain`. `data` is base64. */
export type Attachment = { mediaType: string; name?: string; data: string | Ref };

/** Where some of an answer's information came from, such as a URL or a file. */
export type Source = { source: string; title?: string };

/** A call of a tool that the model's provider ran by itself, such as a web search, with its result. */
export type HostedCall = { name: string; input: Json; output: Json; isError?: boolean };

// Whether a value fits in one of Temporal's payloads.
import type { Client } from '@temporalio/client';
import { encodeToPayloadsWithContext } from '@temporalio/common/internal/internal-non-workflow';
import { contextOf } from './workflow.ts';

/** Temporal's default, for a server that does not state its limit. */
const DEFAULT_LIMIT = 2 * 1024 * 1024;
/** Room for a payload's metadata and framing. */
const OVERHEAD = 1024;
/** No server's limit is set this low, so a smaller value is not measured. */
const SMALL = 16_384;

/** Gives words such as "is 3000000 bytes, and …" if the value, as the codecs encode it, is too large. */
export async function whyTooLarge(temporal: Client, workflowId: string, value: unknown): Promise<string | undefined> {
  if (JSON.stringify(value).length < SMALL) return undefined;
  const { namespace, loadedDataConverter } = temporal.options;
  const [payloads, { namespaceInfo }] = await Promise.all([
    encodeToPayloadsWithContext(loadedDataConverter, contextOf(temporal, workflowId), [value]),
    temporal.workflowService.describeNamespace({ namespace }),
  ]);
  const bytes = payloads?.[0]?.data?.length ?? 0;
  const limit = (Number(namespaceInfo?.limits?.blobSizeLimitError ?? 0) || DEFAULT_LIMIT) - OVERHEAD;
  return bytes > limit ? `is ${bytes} bytes, and Temporal carries at most ${limit}` : undefined;
}

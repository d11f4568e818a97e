// A user's payload codec, as strict as one can be: it refuses a payload that it did not encode in the same context.
import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';

const keyFor = ({ type, workflowId, activityId, isLocal }) =>
  createHash('sha256').update([type, workflowId, activityId, isLocal].join()).digest();

function encode({ metadata, data }, context) {
  const iv = randomBytes(12);
  const cipher = createCipheriv('aes-256-gcm', keyFor(context), iv);
  const plain = JSON.stringify([Buffer.from(metadata.encoding).toString(), Buffer.from(data ?? []).toString('base64')]);
  return { metadata: { iv }, data: Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]) };
}

function decode({ metadata, data }, context) {
  const cipher = createDecipheriv('aes-256-gcm', keyFor(context), metadata.iv).setAuthTag(data.subarray(-16));
  const [encoding, text] = JSON.parse(Buffer.concat([cipher.update(data.subarray(0, -16)), cipher.final()]));
  return { metadata: { encoding: Buffer.from(encoding) }, data: Buffer.from(text, 'base64') };
}

export const ownCodec = {
  encode: async (payloads, context) => payloads.map((payload) => encode(payload, context)),
  decode: async (payloads, context) => payloads.map((payload) => decode(payload, context)),
};

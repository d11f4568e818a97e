// Binds reasoning to its model and to everything before it, as the providers do.
import { createHash } from 'node:crypto';
import { conversationOf, partsOf, type Protocol, type ServerRequest, turnsOf } from './requests.ts';
import type { FullReply } from './streams.ts';

const digest = (text: string) => createHash('sha256').update(text).digest('base64url');

/** The reasoning in an assistant turn, as pairs of text and signature. */
const SIGNED: Record<Protocol, (items) => [string, string][]> = {
  openai: (items) =>
    items
      .filter(({ type }) => type === 'reasoning')
      .map((item) => [item.summary.map(({ text }) => text).join(''), item.encrypted_content]),
  anthropic: ([{ content }]) =>
    partsOf(content)
      .filter(({ type }) => type.endsWith('thinking'))
      .map((block) => [block.thinking, block.signature]),
  compatible([message]) {
    const signatures = (message.tool_calls ?? [message]).map((holder) => holder.extra_content?.signature);
    if (message.reasoning_content === undefined && !signatures.some(Boolean)) return [];
    return signatures.map((signature) => [message.reasoning_content, signature]);
  },
};

export class Signer {
  /** For each prefix: did every finished reply to it reason before its calls, and did any pause? */
  #answered = new Map<string, { reasoned: boolean; paused: boolean }>();

  check(request: ServerRequest) {
    const { protocol, model } = request;
    const { system, tools, items } = conversationOf(request);
    const turns = turnsOf(protocol, items);
    const latest = turns.findLast(({ assistant }) => assistant);
    const violations: string[] = [];
    let prefix = digest(JSON.stringify([protocol, model, system, tools]));

    for (const turn of turns) {
      const signed = turn.assistant ? SIGNED[protocol](turn.items) : [];
      if (signed.some(([text, signature]) => signature !== digest(prefix + text))) {
        violations.push('reasoning was altered, or is bound to a different conversation or model');
      }
      const earlier = this.#answered.get(prefix);
      if (turn === latest && earlier?.reasoned && signed.length === 0 && request.messages.at(-1)?.role === 'tool') {
        violations.push('the reasoning before the latest tool calls was not sent back');
      }
      if (turn === latest && turn === turns.at(-1) && protocol === 'anthropic' && !earlier?.paused) {
        violations.push('this model does not support prefill');
      }
      prefix = digest(prefix + JSON.stringify(turn.items));
    }

    const sign = (reply: FullReply) => {
      const { reasoned = true, paused = false } = this.#answered.get(prefix) ?? {};
      if (!reply.fault) {
        this.#answered.set(prefix, {
          reasoned: reasoned && reply.reasoning !== undefined && Boolean(reply.calls?.length) && !reply.stop,
          paused: paused || reply.stop === 'pause',
        });
      }
      return digest(prefix + reply.reasoning);
    };
    return { violations, sign };
  }
}

import { type AgentDefinition, everyModelOf } from '../agents/agent.ts';
import { messageOf } from '../agents/errors.ts';
import { isToolkit } from '../agents/tool.ts';
import { head } from '../workflows/json.ts';
import { modelSecrets } from './models/index.ts';

/** Anything shorter is likely a placeholder, or a word that honest text holds too. */
export const MIN_SECRET = 12;
const MAX_CAUSES = 6;

/** Takes out the keys of the agent's models and toolkits. */
export function scrub(text: string, agent?: AgentDefinition, more: (string | undefined)[] = []): string {
  const toolkits = agent?.tools?.filter(isToolkit) ?? [];
  const secrets = [
    ...(agent ? everyModelOf(agent).flatMap(modelSecrets) : []),
    ...toolkits.flatMap((toolkit) => toolkit.secrets?.() ?? []),
    ...more,
  ];
  const worthHiding = secrets.filter((secret): secret is string => (secret?.length ?? 0) >= MIN_SECRET);
  return worthHiding.reduce((clean, secret) => clean.replaceAll(secret, '[redacted]'), text);
}

/** An error's message, fit to keep. Errors echo credentials most, so those in the environment go too. */
export function safeMessage(error: unknown, agent?: AgentDefinition): string {
  const fromEnvironment = Object.entries(process.env).filter(([name]) => /(KEY|TOKEN|SECRET|PASSWORD)$/.test(name));
  const secrets = fromEnvironment.map(([, value]) => value);
  return head(scrub(withCauses(error), agent, secrets), 4000);
}

/** "fetch failed" says nothing without its cause. A cause that the message already quotes is left out. */
function withCauses(error: unknown): string {
  let text = messageOf(error);
  const errors = [error];
  for (let at = 0; at < Math.min(errors.length, MAX_CAUSES); at++) {
    const next = errors[at];
    if (!text.includes(messageOf(next))) text += ` (cause: ${messageOf(next)})`;
    if (next instanceof Error && next.cause != null) errors.push(next.cause);
    if (next instanceof AggregateError) errors.push(...(next.errors as unknown[]).slice(0, MAX_CAUSES));
  }
  return text;
}

/** The command line itself is wrong. */
export class UsageError extends Error {}

export function wholeNumber(flag: string, text: string | undefined, most = Infinity): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
  throw new UsageError(`--${flag} takes a whole number${most < Infinity ? ` up to ${most}` : ''}, not "${text}".`);
}

export function jsonFlag(flag: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new UsageError(`--${flag} takes JSON, such as '{"order":"7"}': ${(error as Error).message}`);
  }
}

import { PerdureError } from '../agents/errors.ts';

/** Each run of a session goes on from the one before, so none can be deleted alone. */
export function partOfSession(run: string, session: string): PerdureError {
  const fix = `Delete the session, with sessions.delete(${JSON.stringify(session)}) or perdure sessions delete.`;
  return new PerdureError('invalid_input', `Run ${run} is part of a session's conversation. ${fix}`);
}

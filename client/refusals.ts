import { PerdureError } from '../agents/errors.ts';

/** The error for deleting one run of a session. Later runs build on that run, so only the whole session can go. */
export function partOfSession(run: string, session: string): PerdureError {
  const fix = `Delete the session, with sessions.delete(${JSON.stringify(session)}) or perdure sessions delete.`;
  return new PerdureError('invalid_input', `Run ${run} is part of a session's conversation. ${fix}`);
}

export function noChatWith(flow: string): PerdureError {
  const advice = "Start a run of it, or put it in an agent's agents and chat with that agent.";
  return new PerdureError('invalid_input', `"${flow}" is a flow, and has no conversation. ${advice}`);
}

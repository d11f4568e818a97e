import type { State } from './state.ts';

export function upgradeState(stored: State): State {
  return stored;
}

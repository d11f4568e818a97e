import type { Engine } from './engine.ts';

export function schedulesOf(_engine: Engine) {
  return {};
}

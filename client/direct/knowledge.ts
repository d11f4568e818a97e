import type { Engine } from './engine.ts';

export function knowledgeOf(_engine: Engine) {
  return {};
}

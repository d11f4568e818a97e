import { PerdureError } from '../../agents/errors.ts';
import type { Memories } from '../backend.ts';
import type { Engine } from './engine.ts';

export function memoriesOf(_engine: Engine): Memories {
  const missing = () => Promise.reject(new PerdureError('unavailable', 'This store keeps no user memories.'));
  return { list: missing, add: missing, update: missing, delete: missing, clear: missing };
}

import type { ModelChoice } from './model.ts';

export interface UserMemoryOptions {
  model?: ModelChoice;
}

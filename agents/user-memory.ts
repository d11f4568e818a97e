import { checkOptions, checkRange } from './errors.ts';
import { type ModelChoice, toModel } from './model.ts';

export interface UserMemoryOptions {
  /** Decides how the memories change. The agent's own model then only says what it has learnt. */
  model?: ModelChoice;
  /** Lets the model delete a memory. */
  delete?: boolean;
  /** Lets the model delete all of the user's memories at once. */
  clear?: boolean;
  /** The most memories that a run starts with. Default 30. The model can search the rest. */
  recall?: number;
}

export function readUserMemory(given: true | UserMemoryOptions): UserMemoryOptions & { recall: number } {
  const options = given === true ? {} : given;
  const { model, recall = 30 } = options;
  checkOptions('userMemory', options, 'model delete clear recall');
  checkRange('userMemory.recall', recall, 1, 1000);
  return { ...options, model: model && toModel(model), recall };
}

// The agent that every engine runs: 8 tools and 2 KB of instructions. A step is one model call and one tool call.
export const MODEL = 'gpt-6-luna';
export const INSTRUCTIONS = 'Look things up until you are told to stop. '.repeat(48);
export const TOOL_NAMES = Array.from({ length: 8 }, (_, index) => `lookup_${index}`);
export const DESCRIPTION = 'Look up one page of the records.';
export const SCHEMA = {
  type: 'object',
  properties: { page: { type: 'number' }, size: { type: 'number' } },
  required: ['page', 'size'],
  additionalProperties: false,
};

/** Text that differs from page to page, so that nothing gains by storing it once. */
export function lookUp({ page, size, seed = Math.random() * 2 ** 31 }) {
  let text = `page ${page}:`;
  for (let state = Math.ceil(seed); text.length < size;)
    text += ` ${(state = (state * 48_271) % 2_147_483_647).toString(36)}`;
  return text.slice(0, size);
}

/** What the model answers once it has seen every page whole. */
export const answerTo = ({ steps, size }) => `Read ${steps} pages of ${size} characters.`;

/** The only tool of a task with `reads`. It takes `size` milliseconds. */
export const SLOW_TOOL = 'slow_lookup';
export const slowLookUp = (input) => new Promise((resolve) => setTimeout(resolve, input.size, lookUp(input)));
export const toolNamesFor = (task) => (task.reads ? [SLOW_TOOL] : TOOL_NAMES);

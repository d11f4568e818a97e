import { called, evaluation, judge } from 'perdure/testing';
import { support } from './temporal.config.ts';

export default evaluation({
  agent: support,
  cases: [
    { input: 'Refund order 7', expected: 'refunded' },
    { turns: ['Where is order 9', 'Then refund order 8'], user: 'ann', expected: 'refunded' },
  ],
  tools: { refund: () => 'done' },
  scorers: {
    refunds: called('refund'),
    kind: judge('It apologises once.'),
    right: ({ output, expected }) => output.includes(expected),
  },
});

import { evaluation, maxSteps, notCalled } from 'perdure/testing';
import { support } from './temporal.config.ts';

export default evaluation({
  agent: support,
  cases: 'orders.csv',
  scorers: {
    right: ({ output, expected }) => output.includes(expected),
    careful: notCalled('refund', { order: '9' }),
    short: maxSteps(3),
  },
  threshold: { right: 0.9 },
});

import { evaluation, fromRuns, sameCalls } from 'perdure/testing';
import { support } from './temporal.config.ts';

export default evaluation({
  agent: support,
  cases: fromRuns({ since: '7d', limit: 200 }),
  scorers: { same: sameCalls() },
  threshold: 0.95,
  maxCost: 5,
});

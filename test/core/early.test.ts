import assert from 'node:assert/strict';
import { discardIfStopping, takeStarted } from '../../core/early.ts';
import { CANCELLED } from '../../core/failure.ts';
import { initialState } from '../../core/state.ts';

const usage = { inputTokens: 7, outputTokens: 1, cachedTokens: 0, cost: 0.5 };
const result = [{ type: 'tool_finished', call: 'a', name: 'look', outcome: 'ok', output: 'Seen', usage }];
const state = { ...initialState('run'), steps: 3, calls: [{ id: 'a', name: 'look', input: {} }] };

describe('a result that came with the reply', () => {
  it('enters the log once, when its call has started', () => {
    const results = { a: result };
    const started = { ...state, calls: [{ ...state.calls[0], running: true }] };
    const taken = [state, started, started].map((each) => takeStarted(results, each));
    assert.deepEqual(taken, [[], result, []]);
  });

  it('enters the log although a call before it was handed over, which leaves no trace once it has started', () => {
    const results = { slow: [{ type: 'output_discarded', step: 3, usage }], a: result };
    const calls = ['slow', 'a'].map((id) => ({ ...state.calls[0], id, running: true }));
    assert.deepEqual([takeStarted(results, { ...state, calls }), results], [result, {}]);
  });

  it('counts only for what it spent if the run stops first', () => {
    const results = { a: result };
    const stopping = { ...state, stop: CANCELLED };
    const discarded = [state, stopping, stopping].map((each) => discardIfStopping(results, each));
    assert.deepEqual(discarded, [[], [{ type: 'output_discarded', step: 3, usage }], []]);
  });
});

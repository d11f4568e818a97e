// What Temporal alone costs, and what an engine with no server does, beside Perdure.
import { loadInTurn, report, startEngines } from '../load.ts';

export default async function floor(rig) {
  const engines = await startEngines(rig, {
    'Perdure, read-only tools': ['perdure', { readOnly: true }],
    'Floor, one empty activity a step': ['floor', { perStep: 1 }],
    'Perdure, tools with effects': ['perdure'],
    'Floor, two empty activities a step': ['floor', { perStep: 2 }],
    LangGraph: ['langgraph'],
  });
  await loadInTurn(rig, engines);
  await report(rig, engines);
}

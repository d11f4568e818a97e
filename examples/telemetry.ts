// A config with traces, JSON logs and a cap on model calls: perdure worker --config examples/telemetry.ts
import { defineConfig } from 'perdure';
import { support } from './refunds.ts';

export default defineConfig({
  agents: [support],
  concurrency: { openai: 50 },
  telemetry: { traces: true, jsonLogs: true },
});

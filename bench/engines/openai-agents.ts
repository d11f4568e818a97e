import { setTracingDisabled } from '@openai/agents-core';
import { OpenAIProvider } from '@openai/agents-openai';
import { OpenAIAgentsPlugin } from '@temporalio/openai-agents';
import { onTemporal } from './temporal.ts';

export default function start({ useLocalActivity = false, ...options }) {
  // It would otherwise spend time on printing every span.
  setTracingDisabled(true);
  const made = () => new OpenAIAgentsPlugin({ modelProvider: new OpenAIProvider(), modelParams: { useLocalActivity } });
  // Its bundle does not load without these.
  const output = { publicPath: '', asyncChunks: false, chunkLoading: false };
  const webpackConfigHook = (config) => ({ ...config, output: { ...config.output, ...output } });
  return onTemporal('openai-agents', options, { plugin: made(), clientPlugin: made(), webpackConfigHook });
}

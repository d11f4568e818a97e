import { createOpenAI } from '@ai-sdk/openai';
import { AiSdkPlugin } from '@temporalio/ai-sdk';
import { onTemporal } from './temporal.ts';

export default (options) =>
  onTemporal('ai-sdk', options, { plugin: new AiSdkPlugin({ modelProvider: createOpenAI() }) });

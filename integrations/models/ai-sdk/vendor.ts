import { type Model, vendorOf } from '../../../agents/model.ts';

/** Whether the model comes from the AI SDK's package for OpenAI or for Azure, which share their code. */
export function isFromOpenaiPackage(model: Model): boolean {
  return ['openai', 'azure'].includes(vendorOf(model));
}

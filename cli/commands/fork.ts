import { modelsFor } from '../../agents/agent.ts';
import { checkForkModel } from '../../client/direct/fork.ts';
import { wholeNumber } from '../flags.ts';
import { launch, launchCommand } from '../launch.ts';
import { targetOfRun } from '../project.ts';

export default launchCommand()
  .arguments('<run> [message]')
  .option('--step <n>', 'How many of its steps to keep (default: all)', wholeNumber)
  .option('--model <model>', 'Go on with this model, such as openai/ID')
  .option('--id <id>', 'The id of the new run')
  .action(async (source, message, flags) => {
    const { step, model, id } = flags;
    const target = await targetOfRun(source, flags.local);
    // With hand-offs, the model may be one of another agent's. The client checks it then.
    if (model && typeof target.agent.model !== 'function' && !target.agent.handoffs) {
      checkForkModel([target.agent], model);
      // The API key to check for is that of the fork's model, not that of the agent's usual model.
      target.agent = { ...target.agent, model: modelsFor(target.agent, { instructions: '', tools: [], model }) };
    }
    await launch(target, flags, async (client) => (await client.get(source)).fork({ step, model, id, message }));
  });

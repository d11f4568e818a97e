// What the peers and the floor share. They get all that Perdure's worker has: a prebuilt bundle and an eager start.
import { Client } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lookUp, SLOW_TOOL, slowLookUp, TOOL_NAMES } from '../workload.ts';

const logger = new DefaultLogger('ERROR');

export async function onTemporal(name, { config, bundleTo, bundle }, { plugin, clientPlugin, webpackConfigHook } = {}) {
  const plugins = plugin ? [plugin] : [];
  if (bundleTo) {
    const workflowsPath = join(import.meta.dirname, `${name}.workflow.ts`);
    writeFileSync(bundleTo, (await bundleWorkflowCode({ workflowsPath, plugins, webpackConfigHook, logger })).code);
    return {};
  }
  Runtime.install({ logger, telemetryOptions: { logging: { filter: 'ERROR' } } });
  const { taskQueue, temporal } = config;
  const connection = await NativeConnection.connect({ address: temporal.address, grpcCompression: { codec: 'none' } });
  const activities = {
    ...Object.fromEntries(TOOL_NAMES.map((tool) => [tool, async (input) => lookUp(input)])),
    [SLOW_TOOL]: slowLookUp,
    nothing: async () => {},
  };
  void (
    await Worker.create({ connection, taskQueue, workflowBundle: { codePath: bundle }, activities, plugins })
  ).run();
  const client = new Client({ connection, plugins: clientPlugin ? [clientPlugin] : [] });
  return {
    async run(task) {
      const id = crypto.randomUUID();
      return {
        id,
        output: await client.workflow.execute('read', {
          taskQueue,
          workflowId: id,
          args: [task],
          requestEagerStart: true,
        }),
      };
    },
  };
}

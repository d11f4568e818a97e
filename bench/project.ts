// A user's project on the built package, for the parts that start processes as a user would.
import { execFile, spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

const pathTo = (file) => join(import.meta.dirname, file);
export const importOf = (file) => JSON.stringify(pathTo(file));

export function projectIn(rig, config = rig.place()) {
  const options = {
    cwd: config.root,
    env: { ...process.env, ...rig.env, PERDURE_API_KEY: 'bench-key-0123456789' },
    maxBuffer: 2 ** 30,
  };
  const write = (name, text) => writeFileSync(join(config.root, name), text);
  write(
    'temporal.config.ts',
    `import { agentsFor } from ${importOf('engines/perdure.ts')};
    export default { ...${JSON.stringify(config)}, agents: agentsFor({}) };`,
  );
  const node = async (...args) => (await promisify(execFile)(process.execPath, args, options)).stdout;
  return {
    config,
    write,
    node,
    apiKey: options.env.PERDURE_API_KEY,
    perdure: (...args) => node(pathTo('../dist/cli/main.js'), ...args),
    serve(port) {
      const child = spawn(process.execPath, [pathTo('../dist/cli/main.js'), 'serve', `--port=${port}`], {
        ...options,
        stdio: 'ignore',
      });
      rig.onClose(() => child.kill('SIGKILL'));
    },
  };
}

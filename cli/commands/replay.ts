import { readRecording } from '../../client/direct/recording.ts';
import { explain, IGNORABLE, type Ignorable } from '../../testing/replay/difference.ts';
import { replayAll } from '../../testing/replay/index.ts';
import { command, config, print } from '../command.ts';
import { repeated } from '../flags.ts';

export default command()
  .argument('<files...>')
  .option('--ignore <kinds>', `Changes that are meant: ${IGNORABLE.join(', ')}`, repeated)
  .action(async (files, flags) => {
    const recordings = await Promise.all(files.map(readRecording));
    const ignore = flags.ignore?.flatMap((kinds) => kinds.split(',').map((kind) => kind.trim() as Ignorable));
    const replayed = await replayAll(await config(), recordings, { ignore });
    const results = replayed.map((result, index) => ({ file: files[index], ...result }));

    const lines = results.map(({ file, steps, calls, histories, difference }) =>
      difference
        ? `differs  ${file}\n${explain(difference)}`
        : `same     ${file} (steps: ${steps}, ${calls ? `calls of flows: ${calls}, ` : ''}histories: ${histories})`,
    );
    print(results, ...lines);
    if (results.some(({ difference }) => difference)) process.exitCode = 1;
  });

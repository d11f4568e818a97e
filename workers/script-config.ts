// The settings of script mode's worker. They have their own file, so that setting them does not load Temporal's SDK.
import { type Config, defineConfig } from '../agents/config.ts';

export let scriptConfig: Config = {};

/**
 * Makes `agent.run()`, `stream()` and `chat()` use the config's Temporal settings, with its codecs and interceptors,
 * and its store and encryption key. Call it before the first run.
 */
export function configureScript(config: Config): void {
  const { root, stateFolder, store, temporal, encryptionKey } = defineConfig(config);
  scriptConfig = { root, stateFolder, store, temporal, encryptionKey };
}

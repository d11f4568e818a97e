// Runs once before the whole suite, and builds what each of its jobs would otherwise build for itself.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { workflowBundle } from '../../workers/bundle.ts';
import { extractRelease } from './release.ts';

export async function mochaGlobalSetup() {
  const release = (process.env.TEST_RELEASE_FOLDER = extractRelease());
  const released = await import(pathToFileURL(join(release, 'workers/bundle.ts')).href);
  await Promise.all([workflowBundle(), workflowBundle('encrypted'), released.workflowBundle()]);
}

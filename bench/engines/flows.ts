import { flow, startWorker } from '../../dist/entry/index.js';

const page = (f, index) => f.step('read', () => ({ index, text: 'x'.repeat(200) }));

const FLOWS = {
  async row({ steps }, f) {
    let sum = 0;
    for (let index = 0; index < steps; index++) sum += (await page(f, index)).index;
    await f.waitFor('last');
    return sum + (await page(f, 0)).index;
  },
  async map({ steps }, f) {
    const pages = await f.map(Array(steps).keys(), (index) => page(f, index));
    return pages.reduce((sum, { index }) => sum + index, 0);
  },
  async sleeper(_, f) {
    await page(f, 0);
    await f.sleep('2d');
  },
};

export default async function start({ config }) {
  await startWorker({ ...config, agents: Object.entries(FLOWS).map(([id, run]) => flow({ id, run })) });
  return {};
}

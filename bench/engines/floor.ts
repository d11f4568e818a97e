import { onTemporal } from './temporal.ts';

export default async function start({ perStep, ...options }) {
  const engine = await onTemporal('floor', options);
  return { run: (task) => engine.run({ ...task, perStep }) };
}

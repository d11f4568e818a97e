import { onTemporal } from './temporal.ts';

export default (options) => onTemporal('floor', options);

export * from '../../index.ts';

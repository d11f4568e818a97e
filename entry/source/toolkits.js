export * from '../../toolkits.ts';

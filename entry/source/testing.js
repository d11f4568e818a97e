export * from '../../testing.ts';

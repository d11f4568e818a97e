export * from '../../client/http/index.ts';

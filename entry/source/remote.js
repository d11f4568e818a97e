export * from '../../client/http/remote.ts';

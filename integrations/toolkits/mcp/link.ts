// Which connection an MCP toolkit uses: its own, or one from the worker's pool.
import type { ToolsScope } from '../../../agents/tools-function.ts';
import type { McpConnection } from './connection.ts';
import type { McpServer } from './server.ts';

type Link = {
  use<Result>(work: (connection: McpConnection) => Promise<Result>): Promise<Result>;
  /** The latest credentials that were sent to the server. */
  secrets(): string[];
  close?: () => Promise<void>;
};

/** For a toolkit that lives as long as its agent. */
export function ownLink(label: string, server: McpServer): Link {
  let own: McpConnection | undefined;
  return {
    async use(work) {
      const { McpConnection } = await import('./connection.ts');
      return work((own ??= new McpConnection(label, server)));
    },
    secrets: () => own?.secrets() ?? [],
    close: async () => own?.close(),
  };
}

/** For a toolkit that a `tools` function makes anew at each step. */
export function pooledLink(label: string, server: McpServer, scope: ToolsScope): Link {
  const headers = 'url' in server ? server.headers : undefined;
  // Options can be compared, but functions cannot: two that look alike may serve two users. So a connection with a
  // `headers` function belongs to one run.
  const owner = typeof headers === 'function' ? scope.nextName() : null;
  const key = JSON.stringify([scope.tenant ?? null, owner, server]);
  let last: McpConnection | undefined;
  return {
    async use(work) {
      const { McpConnection } = await import('./connection.ts');
      return scope.pool.use(
        key,
        () => new McpConnection(label, { ...server }),
        (connection) => {
          last = connection;
          if (owner) connection.useHeaders(headers);
          return work(connection).finally(() => scope.noteSecrets(connection.secrets()));
        },
      );
    },
    secrets: () => last?.secrets() ?? [],
  };
}

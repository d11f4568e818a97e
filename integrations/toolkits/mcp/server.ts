// The options that say where an MCP server is.

/** Where an MCP server is: a command to start, or a URL to connect to. */
export type McpServer = StdioServer | HttpServer;

export type StdioServer = {
  /** The program that runs the server. It talks over standard input and output. */
  command: string;
  /** The program's arguments. Default: none. */
  args?: string[];
  /** Environment variables for the program. It inherits only a few harmless ones, such as `PATH`. */
  env?: Record<string, string | undefined>;
  /** The program's working directory. Default: the worker's. */
  cwd?: string;
};

export type HttpServer = {
  /** The address of a server that uses Streamable HTTP. */
  url: string;
  /**
   * Headers to send with each request, such as `authorization`. A function is called before each request, with
   * `refresh: true` after the server has answered 401. Default: none.
   */
  headers?:
    | Record<string, string>
    | ((request: {
        refresh: boolean;
        signal: AbortSignal;
      }) => Record<string, string> | PromiseLike<Record<string, string>>);
  /** Gets bearer tokens with OAuth's client credentials grant, and renews them before they expire. */
  oauth?: OAuthClient;
};

/** A client that is registered with an OAuth authorization server. */
export type OAuthClient = {
  /** The authorization server's issuer URL. The secret is sent only to the token endpoint that it names. */
  issuer: string;
  /** The client's id. */
  clientId: string;
  /** The client's secret. */
  clientSecret: string;
  /** The scopes to ask for, separated by spaces. Default: those that the MCP server lists. */
  scope?: string;
};

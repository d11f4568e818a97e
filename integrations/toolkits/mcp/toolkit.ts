import type { Tool as Listed } from '@modelcontextprotocol/client';
import { readRule } from '../../../agents/approval.ts';
import { checkOptions } from '../../../agents/errors.ts';
import { asWritten, check } from '../../../agents/schema.ts';
import { type Approval, type Tool, type Toolkit, wireName } from '../../../agents/tool.ts';
import { toolsScope } from '../../../agents/tools-function.ts';
import { credentialsIn } from '../../../util/credentials.ts';
import type { Duration } from '../../../util/duration.ts';
import { isObject, type JsonObject } from '../../../util/json.ts';
import { ownLink, pooledLink } from './link.ts';
import type { McpServer, OAuthClient } from './server.ts';

/** A tool's name on its server, without the prefix, and whether the server marks the tool read-only. */
type McpTool = { name: string; readOnly: boolean };

/** Options for `mcp()`. */
export type McpOptions = McpServer & {
  /** The toolkit's name. The model sees each tool as `<name>_<tool>`. */
  name: string;
  /** Which of the server's tools the agent gets: a list of names or a function. Default: all. */
  filter?: string[] | ((tool: McpTool) => boolean);
  /** Whether a call waits for a person's approval. Default: true, except for tools that the server marks read-only. */
  approval?: Approval<McpTool & { input: JsonObject }>;
  /** The time limit for one call. Default 5 minutes. */
  timeout?: Duration;
};

export function mcpToolName(server: string, tool: string): string {
  return wireName(`${server}_${tool}`);
}

/**
 * The tools of an MCP server. All runs on a worker share one connection, which opens when it is first needed. Made inside
 * a `tools` function, it shares a connection only among runs of one tenant that have the same credentials.
 */
export function mcp(options: McpOptions): Toolkit {
  const { name, filter, approval, timeout } = options;
  if (!name) throw new TypeError('An MCP server needs a name.');
  const label = `The MCP server "${name}"`;
  const serverOptions = 'url' in options ? 'url headers oauth' : 'command args env cwd';
  checkOptions(label, options, `name filter approval timeout ${serverOptions}`);
  if ('url' in options ? !URL.canParse(options.url) : !options.command) {
    throw new TypeError(`${label} needs a command or a valid url.`);
  }
  // `fetch` refuses such a URL, with an error that quotes it.
  if ('url' in options && (new URL(options.url).username || new URL(options.url).password)) {
    throw new TypeError(`${label}: credentials go in its headers, not its url.`);
  }

  if ('url' in options && options.oauth !== undefined) checkOAuth(`${label}: oauth`, options.oauth);

  const scope = toolsScope.getStore();
  const link = scope ? pooledLink(label, options, scope) : ownLink(label, options);

  function toolOf(listed: Listed): Tool<JsonObject> | [] {
    const { readOnlyHint: readOnly = false, idempotentHint = false } = listed.annotations ?? {};
    const about = { name: listed.name, readOnly };
    if (filter && !(Array.isArray(filter) ? filter.includes(listed.name) : filter(about))) return [];
    return {
      name: mcpToolName(name, listed.name),
      description: listed.description,
      input: asWritten(listed.inputSchema),
      approval:
        typeof approval === 'function'
          ? (given, run) => judge(listed, given, (input) => approval({ ...about, input }, run))
          : (approval ?? !readOnly),
      idempotent: readOnly || idempotentHint,
      timeout,
      run: (input, context) =>
        link.use((connection) => connection.call({ tool: listed, input, hasEffect: !readOnly }, context)),
    };
  }

  return {
    name,
    tools: async () => (await link.use((connection) => connection.tools())).flatMap(toolOf),
    secrets: () => [...secretsOf(options), ...link.secrets()],
    close: link.close,
  };
}

function checkOAuth(what: string, client: OAuthClient): void {
  checkOptions(what, client, 'issuer clientId clientSecret scope');
  if (!URL.canParse(client.issuer)) throw new TypeError(`${what} needs an issuer: the authorization server's URL.`);
  for (const name of ['clientId', 'clientSecret'] as const) {
    if (typeof client[name] !== 'string' || !client[name]) throw new TypeError(`${what} needs a ${name}.`);
  }
}

/** The secrets in the options themselves. */
function secretsOf(server: McpServer): string[] {
  if (!('url' in server)) return credentialsIn(Object.entries(server.env ?? {}));
  const { url, headers, oauth } = server;
  const fixed = credentialsIn(Object.entries({ ...(typeof headers === 'object' && headers), url }));
  if (!oauth) return fixed;
  // The token request has the secret in Basic authentication, and an error may echo that.
  return [...fixed, oauth.clientSecret, Buffer.from(`${oauth.clientId}:${oauth.clientSecret}`).toString('base64')];
}

/**
 * Runs the user's approval rule on a call, with the schema's defaults filled in. If the rule reads a number that is
 * missing and has no default, the call needs approval anyway: a refund without an amount may mean a full refund. The
 * rule is then asked again with that number as infinite, to learn who has to approve.
 */
async function judge({ inputSchema, annotations }: Listed, given: JsonObject, rule: (input: JsonObject) => unknown) {
  const filled = await check(inputSchema, given);
  const input = { ...(filled.problem === undefined ? (filled.value as JsonObject) : given) };
  let readMissingNumber = false;
  const largest: JsonObject = {};
  for (const [name, schema] of Object.entries(inputSchema.properties ?? {})) {
    if (input[name] != null || !isObject(schema)) continue;
    const value = input[name];
    if (value === undefined && schema.default != null) input[name] = schema.default;
    else if (/"(number|integer)"/.test(JSON.stringify([schema.type, schema.anyOf, schema.oneOf]))) {
      largest[name] = Infinity;
      Object.defineProperty(input, name, { get: () => ((readMissingNumber = !annotations?.readOnlyHint), value) });
    }
  }
  const ask = async (about: JsonObject) => readRule('The approval rule', await rule(about));
  const found = await ask(input);
  return readMissingNumber ? ((await ask({ ...input, ...largest })) ?? found ?? true) : (found ?? false);
}

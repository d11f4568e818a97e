import type { ScheduleClientInterceptor, WorkflowClientInterceptor } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import type { ActivityInterceptorsFactory, WorkerOptions } from '@temporalio/worker';
import { z } from 'zod';
import { type Duration, milliseconds } from '../util/duration.ts';
import { type AgentDefinition, checkModels, declaredModelsOf, familyOf } from './agent.ts';
import type { AiSdkTool } from './ai-sdk-tool.ts';
import { type AiSdkModel, type Model, PROVIDERS, vendorOf } from './model.ts';
import { NOTIFICATION_TYPES, type NotificationHandlers } from './notifications.ts';
import { fixedCaps, type Quotas } from './quotas.ts';
import { isToolkit, type Tool, type Toolkit } from './tool.ts';
import { aFunction, list, optionsSchema, text, validate, wholeNumber } from './validate.ts';

/** Who an HTTP request comes from, as `authenticate` returns it. */
export interface Identity {
  /** The user's id. Their runs, sessions and memories are stored under it. */
  user: string;
  /** The customer that the user belongs to. They reach nothing outside it. Users without a tenant form one group. */
  tenant?: string;
  /** The user's roles. An approval rule can ask for one of them. */
  roles?: string[];
  /** The `context` of the runs that the user starts. The user can neither set nor read it. */
  context?: object;
  /** The ids of the agents that the user may start. Default: all. */
  agents?: string[];
  /** Whether the user may decide the approvals in their tenant that ask for no role. Default false. */
  approver?: boolean;
  /** Whether the user sees all runs, sessions and memories in their tenant. Default false. */
  admin?: boolean;
}

/** What workers report about their work. Everything is off by default. */
export interface Telemetry {
  /** Sends spans over OTLP to the address in the `OTEL_EXPORTER_OTLP_*` variables. */
  traces?: boolean;
  /** Spans also hold instructions, messages, arguments, results and the text of errors. */
  content?: boolean;
  /** Serves `/metrics` for Prometheus on this port. */
  metricsPort?: number;
  /** Writes logs as one JSON object per line, with a line for each run's start and end, step and tool call. */
  jsonLogs?: boolean;
}

/** How Perdure's workers and clients use Temporal. */
export interface TemporalSettings {
  /** The server's host and port. Default: `TEMPORAL_ADDRESS`, or else the embedded server. */
  address?: string;
  /** Default: `TEMPORAL_NAMESPACE`, or `default`. */
  namespace?: string;
  /** Where Temporal's Web UI is, for links to it. */
  uiUrl?: string;
  /** Whether to use the embedded server. Default: only if no address or profile is set. */
  embedded?: boolean;
  /** They encode every payload in this order, before `encryptionKey` encrypts it. */
  payloadCodecs?: PayloadCodec[];
  /** Temporal's interceptors. */
  interceptors?: {
    /** For every Temporal client that Perdure makes, including those of its workers. */
    client?: { workflow?: WorkflowClientInterceptor[]; schedule?: ScheduleClientInterceptor[] };
    /** For every activity of a worker. */
    activity?: ActivityInterceptorsFactory[];
    /** Paths, from `root`, of modules with workflow interceptors. A worker then bundles its workflows when it starts. */
    workflowModules?: string[];
  };
  /** The sinks that workflow interceptors call. */
  sinks?: WorkerOptions['sinks'];
}

/** A project's agents and settings, as `temporal.config.ts` exports them. Workers, clients and the CLI share it. */
export interface Config {
  /** The project's agents. Their subagents are included automatically. */
  agents?: AgentDefinition[];
  /** A folder of `.promptl` files, each an agent named by its path. */
  prompts?: string;
  /** Tools that prompt files can name. */
  tools?: (Tool | Toolkit | AiSdkTool)[];
  /** Providers that prompt files can name, each a function from a model's id to the model. */
  providers?: Record<string, (id: string) => Model | AiSdkModel>;

  /**
   * The folder that relative paths start from and `.env` is read from. Default: the config file's folder in the CLI,
   * and the working directory in the library.
   */
  root?: string;
  /** Where the embedded server and the default store keep their files. Default `.perdure`. */
  stateFolder?: string;
  /** A SQLite file or a `postgres://` URL. Default: `PERDURE_STORE`, or `.perdure/store.db`. */
  store?: string;
  /** The Temporal connection, with your codecs and interceptors. */
  temporal?: TemporalSettings;
  /** The Temporal task queue that workers poll. Default `perdure`. */
  taskQueue?: string;

  /** Called for each HTTP request. Return its user, or undefined to refuse the request. */
  authenticate?(request: Request): Identity | undefined | Promise<Identity | undefined>;
  /** Limits on the runs, tokens and cost of each user and tenant. Default: only a high limit on signed-in users. */
  quotas?: Quotas;
  /** Web origins that may call the HTTP API, besides its own. */
  origins?: string[];

  /** Handlers that workers call when an approval or a question opens or closes, an outcome is unknown, or a run ends. */
  on?: NotificationHandlers;
  /** Where people open the dashboard, for the links in notifications. Default: `PERDURE_DASHBOARD_URL`, or localhost. */
  dashboardUrl?: string;

  /** Encrypts Temporal's payloads and the store's content. The first key encrypts; all decrypt. */
  encryptionKey?: string | string[];
  /** How long ended runs are kept, such as `'30d'`. Default: for ever. */
  retention?: string;
  /** The most model calls that one worker has open at once, by provider, such as `openai` or `google`. Default: no limit. */
  concurrency?: Partial<Record<string, number>>;
  /** Traces, metrics and JSON logs. Default: none. */
  telemetry?: Telemetry;
}

const cap = wholeNumber(1);
const handler = z.custom((value) => typeof value === 'function', 'must be a function, or webhook({ url, secret })');
const listOf = (item: z.ZodType) => z.array(item, 'must be a list, in square brackets');

const TEMPORAL = optionsSchema(
  {
    payloadCodecs: listOf(
      z.object({ encode: aFunction, decode: aFunction }, 'must be a codec, with encode and decode'),
    ),
    interceptors: optionsSchema({
      client: optionsSchema({ workflow: list, schedule: list }),
      activity: listOf(aFunction),
      workflowModules: listOf(text),
    }),
  },
  'address namespace uiUrl embedded sinks',
);
const CONFIG = optionsSchema(
  {
    agents: list,
    prompts: text,
    tools: list,
    root: text,
    stateFolder: text,
    store: text,
    temporal: TEMPORAL,
    taskQueue: text,
    origins: list,
    on: optionsSchema(Object.fromEntries(NOTIFICATION_TYPES.map((type) => [type, handler]))),
    dashboardUrl: z.url({ protocol: /^https?$/, error: 'must be a URL, such as https://agents.example.com' }),
    quotas: optionsSchema({}, 'user tenant signedIn'),
    concurrency: z.record(text, cap.nullish(), 'must be an object, such as { openai: 50 }'),
    telemetry: optionsSchema({}, 'traces content metricsPort jsonLogs'),
  },
  'providers authenticate encryptionKey retention',
);

/** Checks a config and returns it. Throws a `TypeError` that names the first mistake. */
export function defineConfig(config: Config): Config {
  validate('The config', config, CONFIG);
  if (config.agents?.some((agent) => !agent.id)) throw new TypeError('The config: agents must come from agent().');
  ageOf(config.retention);
  fixedCaps(config.quotas);
  // Check the models again, since an agent may be a copy that did not pass through `agent()`.
  familyOf(config.agents ?? []).forEach(checkModels);
  checkCaps(config);
  return config;
}

/** A cap under a misspelt name would limit nothing. */
function checkCaps({ concurrency, agents = [], providers }: Config): void {
  // Which models a prompt file's provider makes is not known until the file is loaded.
  if (!concurrency || providers) return;
  const family = [...familyOf(agents).values()];
  const models = family.flatMap(declaredModelsOf);
  // Nor is it known which models a function gives.
  if (family.some(({ model }) => typeof model === 'function')) return;
  const names = [...new Set([...PROVIDERS, ...models.map(vendorOf)])];
  validate('The config: concurrency', concurrency, optionsSchema(Object.fromEntries(names.map((name) => [name, cap]))));
}

/** The toolkits of the config and of its agents in code, each once. */
export function toolkitsIn(config: Config): Toolkit[] {
  const items = [config, ...familyOf(config.agents ?? []).values()].flatMap(({ tools = [] }) => tools);
  return [...new Set(items.filter(isToolkit))];
}

/** The retention in milliseconds. A bare number is refused: someone who writes 30 means days, not milliseconds. */
export function ageOf(retention: Duration | undefined): number | undefined {
  if (retention === undefined) return undefined;
  if (typeof retention === 'string') return milliseconds(retention, 'retention');
  throw new TypeError(`retention must be a duration with its unit, such as '30d', not ${retention}`);
}

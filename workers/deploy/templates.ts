// The files that a build adds to the project.
const PERDURE = ['node', 'node_modules/perdure/entry/cli.js'];
const HEALTH_PORT = '8080';

export const DOCKERIGNORE = '**/.*\n**/node_modules\n';

export function dockerfile({ config, isLocked, hasVendor }: { config: string; isLocked: boolean; hasVendor: boolean }) {
  const probe = `fetch('http://127.0.0.1:${HEALTH_PORT}/ready').then(({ ok }) => process.exit(ok ? 0 : 1))`;
  return `# Debian, since Temporal's native core needs glibc.
FROM node:24-slim
# The core checks TLS certificates against the system's roots, which the slim image lacks.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
ENV NODE_ENV=production
WORKDIR /app
RUN chown node:node /app
USER node

COPY --chown=node:node package*.json ./
${hasVendor ? 'COPY --chown=node:node vendor vendor\n' : ''}\
RUN npm ${isLocked ? 'ci' : 'install'} --omit=dev --ignore-scripts --no-audit --no-fund
COPY --chown=node:node . .
RUN npm rebuild

EXPOSE ${HEALTH_PORT}
HEALTHCHECK --interval=10s --start-period=30s CMD ${JSON.stringify(['node', '-e', probe])}
# Not through npx or a shell, which would keep SIGTERM from the worker.
ENTRYPOINT ${JSON.stringify(PERDURE)}
CMD ${JSON.stringify(['worker', '--config', config, '--health-port', HEALTH_PORT, '--json'])}
`;
}

export function compose(config: string): string {
  const perdure = (name: string, ...flags: string[]) => JSON.stringify([name, '--config', config, ...flags]);
  return `# Temporal, Postgres, two workers and the API on one machine. Put POSTGRES_PASSWORD (letters and digits),
# PERDURE_API_KEY and your providers' keys in .env beside this file, then: docker compose up --build
name: perdure

x-app: &app
  build: .
  init: true
  env_file: [{ path: .env, required: false }]
  environment:
    TEMPORAL_ADDRESS: temporal:7233
    PERDURE_STORE: postgres://perdure:\${POSTGRES_PASSWORD:?Set it in .env}@postgres/perdure
    PERDURE_API_KEY: \${PERDURE_API_KEY:?Set it in .env}
  depends_on:
    namespace: { condition: service_completed_successfully }

services:
  worker:
    <<: *app
    restart: unless-stopped
    # Longer than a tool's default timeout, so that a claimed tool can finish.
    stop_grace_period: 6m
    deploy: { replicas: 2 }

  # Checks the live runs, and makes this build current. If it refuses, the workers take no work.
  deploy:
    <<: *app
    command: ${perdure('deploy', '--wait', '5m')}
    healthcheck: { disable: true }

  api:
    <<: *app
    command: ${perdure('serve', '--no-worker', '--host', '0.0.0.0', '--port', '3000')}
    restart: unless-stopped
    healthcheck: { disable: true }
    ports: ['127.0.0.1:3000:3000']

  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: perdure
      POSTGRES_PASSWORD: \${POSTGRES_PASSWORD}
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck: { test: [CMD, pg_isready, -h, 127.0.0.1], interval: 2s, retries: 60 }

  schema:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: \${POSTGRES_PASSWORD}
    entrypoint: [sh, -ec]
    command:
      - |
        for part in temporal visibility; do
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u perdure --db $$part"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d /etc/temporal/schema/postgresql/v12/$$part/versioned
        done

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: 5432
      DBNAME: temporal
      VISIBILITY_DBNAME: visibility
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: perdure
      POSTGRES_PWD: \${POSTGRES_PASSWORD}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    configs: [{ source: temporal, target: /etc/temporal/dynamic.yaml }]
    healthcheck: { test: [CMD, nc, -z, 127.0.0.1, '7233'], interval: 2s, retries: 60 }

  namespace:
    image: temporalio/admin-tools:1.31.0
    restart: on-failure:10
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [sh, -ec]
    command:
      - |
        temporal operator namespace describe -n default || temporal operator namespace create -n default --retention 720h
        for name in PerdureAgent PerdureState; do
          until temporal operator search-attribute create --name $$name --type Keyword; do sleep 2; done
        done

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ['127.0.0.1:8233:8080']

configs:
  temporal:
    content: |
      system.enableActivityEagerExecution: [{ value: true }]

volumes:
  postgres:
`;
}

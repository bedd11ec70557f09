# Payonce on one host. No secret has a default: docs/deploying.md shows how to make a .env file.
name: payonce

x-settings: &settings
  DATABASE_URL: postgresql://payonce_runtime:${POSTGRES_RUNTIME_PASSWORD:?}@postgres/payonce
  REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis/0
  PAYONCE_SECRET_KEY: ${PAYONCE_SECRET_KEY:?}
  # Empty counts as unset. Add any other setting of docs/settings.md in the same way.
  PAYONCE_OLD_SECRET_KEY: ${PAYONCE_OLD_SECRET_KEY:-}
  PAYONCE_METRICS_TOKEN: ${PAYONCE_METRICS_TOKEN:-}
  PAYONCE_ALERT_URL: ${PAYONCE_ALERT_URL:-}
  PAYONCE_WEBHOOK_NETWORKS: ${PAYONCE_WEBHOOK_NETWORKS:-}
  PAYONCE_RETENTION_DAYS: ${PAYONCE_RETENTION_DAYS:-}

x-process: &process
  build: .
  environment: *settings
  init: true
  restart: unless-stopped
  # Long enough for a worker to finish the provider calls it has begun.
  stop_grace_period: 2m
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      POSTGRES_OWNER_PASSWORD: ${POSTGRES_OWNER_PASSWORD:?}
      POSTGRES_RUNTIME_PASSWORD: ${POSTGRES_RUNTIME_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    healthcheck:
      # Over TCP, because the server that runs roles.sql listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 2s
      retries: 30

  redis:
    image: redis:8
    restart: unless-stopped
    # Nothing is saved: whatever Redis loses, the relay publishes again from PostgreSQL.
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?}", --maxmemory-policy, noeviction, --save, ""]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 30

  # The only service that is given the owner's password.
  migrate:
    build: .
    command: [migrate]
    environment:
      <<: *settings
      PAYONCE_MIGRATION_DATABASE_URL: postgresql://payonce_owner:${POSTGRES_OWNER_PASSWORD:?}@postgres/payonce
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *process
    command: [web, --bind, "0.0.0.0:8000"]
    # Plain HTTP, so loopback only: put a proxy that terminates TLS in front.
    ports: ["127.0.0.1:${PORT:-8000}:8000"]
    # Intake does not need Redis.
    depends_on:
      migrate:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 5s
      start_period: 30s

  relay:
    <<: *process
    command: [relay]

  worker:
    <<: *process
    command: [worker]

  beat:
    <<: *process
    command: [beat]

volumes:
  postgres:

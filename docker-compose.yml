# See docs/deployment.md. The two passwords come from a file named .env beside this one.
name: pacact

x-pacact: &pacact
  restart: unless-stopped
  init: true
  volumes: ["${PACACT_DATA:-data}:/data"]
  logging: &logging
    driver: json-file
    options: {max-size: 20m, max-file: "5"}

x-environment: &environment
  PACACT_DATABASE_URL: postgresql://pacact@postgres:5432/pacact
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env, for example to the output of openssl rand -hex 24}
  PACACT_BROKER_URL: redis://:${REDIS_PASSWORD:?Set it in .env, for example to the output of openssl rand -hex 24}@redis:6379/0
  PACACT_LOG_FORMAT: json

x-after-migration: &after-migration
  migrate: {condition: service_completed_successfully}
  redis: {condition: service_healthy}

x-worker: &worker
  <<: *pacact
  command: [pacact, worker]
  depends_on: *after-migration
  # A job gets a minute to save its state.
  stop_grace_period: 75s
  healthcheck:
    test: [CMD, pacact, doctor, --own-worker]
    interval: 60s
    timeout: 30s
    start_period: 60s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    logging: *logging
    environment:
      POSTGRES_USER: pacact
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, pacact]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    logging: *logging
    # Messages only wake workers, and lost ones are sent again, so Redis keeps nothing on disk.
    command: [redis-server, --maxmemory-policy, noeviction, --save, "", --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep PONG]
      interval: 5s
      retries: 12

  migrate:
    <<: *pacact
    build: {context: ., target: web}
    restart: "no"
    command: [pacact, migrate]
    environment: *environment
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *pacact
    build: {context: ., target: web}
    command: [pacact, serve, --no-worker, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      PACACT_ALLOWED_HOSTS: ${PACACT_ALLOWED_HOSTS:-}
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    ports: ["${PACACT_BIND:-127.0.0.1}:${PACACT_PORT:-8000}:8000"]
    depends_on: *after-migration
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      start_period: 30s

  worker:
    <<: *worker
    build: {context: ., target: worker}
    environment: *environment

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: ., target: gpu-worker}
    environment:
      <<: *environment
      NVIDIA_DRIVER_CAPABILITIES: compute,utility,graphics
    shm_size: 8gb
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu, compute, utility, graphics]}

volumes:
  data:
  postgres:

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
  # These are passed on if .env sets them.
  PACACT_STORE_URL:
  PACACT_STORE_CACHE_GB:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_ENDPOINT_URL:
  AWS_REGION:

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

  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [s3]
    restart: unless-stopped
    logging: *logging
    # Without keys SeaweedFS would let anyone in. Its other parts ask for none, so they stay on the loopback address.
    entrypoint: [sh, -c]
    command:
      - >-
        : "$${AWS_ACCESS_KEY_ID:?Set it in .env}" "$${AWS_SECRET_ACCESS_KEY:?Set it in .env}";
        exec weed server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.peers=none -master.telemetry=false
        -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
    volumes: ["s3:/data"]
    ports: ["${PACACT_S3_BIND:-127.0.0.1}:8333:8333"]
    # The first check makes the bucket. By the second, a new server is old enough to take files.
    healthcheck:
      test:
        - CMD-SHELL
        - >-
          echo s3.bucket.list | weed shell -master=127.0.0.1:9333 | grep -w pacact ||
          { echo s3.bucket.create -name pacact | weed shell -master=127.0.0.1:9333; false; }
      interval: 10s
      retries: 12

  migrate:
    <<: *pacact
    build: {context: ., target: web}
    restart: "no"
    command: [pacact, migrate]
    environment: *environment
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy, required: false}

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
  s3:

# docs/how-to/production.md says how to start this. Both ports are published on loopback only, since Dagster's UI has no login.
x-kp: &kp
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 1m
  # Every variable in .env reaches the containers, such as HF_ENDPOINT, KP_LLM_*, KP_UI_HOSTS and AWS_*.
  env_file:
    - path: .env
      required: false
  environment:
    KP_DATA_DIR: /data
    HF_HOME: /models
    KP_DATABASE_URL: postgresql://kp:${POSTGRES_PASSWORD:?set it in .env}@postgres/knowledge
    KP_OWNER_SECRET: ${KP_OWNER_SECRET:?set it in .env}
    KP_BLOB_URL: ${KP_BLOB_URL:-/blobs}
    KP_BROKER_URL: ${KP_BROKER_URL:-}
  depends_on:
    postgres:
      condition: service_healthy

services:
  kp:
    <<: *kp
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:3000:3000"]
    volumes: ["data:/data", "blobs:/blobs", "models:/models"]
    healthcheck:
      test: ["CMD", "python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/ready').raise_for_status()"]
      start_period: 1m

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    shm_size: 1gb
    command: ["postgres", "-c", "max_connections=200", "-c", "shared_buffers=512MB", "-c", "jit=off"]
    environment:
      POSTGRES_USER: kp
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_DB: knowledge
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=kp"]
      interval: 5s

  worker:
    <<: *kp
    profiles: [workers]
    command: [worker]
    volumes: ["blobs:/blobs", "models:/models"]

  redis:
    image: redis:8
    profiles: [workers]
    restart: unless-stopped

volumes:
  blobs:
  data:
  models:
  postgres:

# PostgreSQL with pgvector, and the worker. See docs/docker.md.
name: gcsearch

x-gcsearch: &gcsearch
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    GCSEARCH_DB: postgresql://app@db/app
    PGPASSWORD: ${APP_PASSWORD:?choose a password for the role app}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  db:
    image: pgvector/pgvector:pg17
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the superuser}
      APP_PASSWORD: ${APP_PASSWORD:?choose a password for the role app}
    ports: ["127.0.0.1:${DB_PORT:-5432}:5432"]
    volumes:
      - data:/var/lib/postgresql/data
      - ./init.sql:/docker-entrypoint-initdb.d/init.sql:ro
    shm_size: 1gb
    healthcheck:
      # By TCP, which stays closed while init.sql runs.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=app]
      interval: 2s
      retries: 30
    restart: unless-stopped

  migrate:
    <<: *gcsearch
    command: [db, migrate]
    depends_on:
      db: {condition: service_healthy}

  worker:
    <<: *gcsearch
    command: [worker]
    volumes:
      - type: bind
        source: ${MEDIA:?name the folder that holds the images}
        target: /media
        read_only: true
    depends_on:
      migrate: {condition: service_completed_successfully}
    stop_grace_period: 1m
    restart: unless-stopped

volumes:
  data:

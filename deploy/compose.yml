# PostgreSQL, and the site with its built-in worker. Variables go in .env beside this file.
name: eventail

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_DB: eventail
      POSTGRES_USER: eventail
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # The check uses TCP. On its first start the image runs a temporary server that listens only
      # on the Unix socket, and that one must not count as ready.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=eventail]
      interval: 5s
      timeout: 5s
      retries: 20

  site:
    image: eventail
    build: ..
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      postgres:
        condition: service_healthy
    env_file:
      - path: .env
        required: false
    environment:
      POSTGRES_HOSTNAME: postgres
      POSTGRES_DATABASE: eventail
      POSTGRES_USERNAME: eventail
      POSTGRES_PASSWORD: *password
      SECRET_KEY: ${SECRET_KEY:?set it in deploy/.env}
      FRONTEND_BASE_URL: ${FRONTEND_BASE_URL:-http://127.0.0.1:${PORT:-3000}}
      PORT: "3000"
    ports:
      - 127.0.0.1:${PORT:-3000}:3000
    volumes:
      - data:/data
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:3000/healthz")
      interval: 15s
      timeout: 5s
      start_period: 1m

volumes:
  data:
  postgres:

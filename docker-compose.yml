x-starcast: &starcast
  build: .
  init: true  # So that signals arrive, and no zombie is left.
  volumes:
    - cache:/home/starcast/.cache

x-database: &database
  STARCAST_DATABASE_URL: postgresql://starcast@db/starcast
  PGPASSWORD: &password ${POSTGRES_PASSWORD:-starcast}  # Not in the URL, so that it may be anything.

# Where the API is published. Beyond loopback, it starts only with STARCAST_API_KEYS.
x-address: &address ${STARCAST_PUBLISH_ON:-127.0.0.1}

services:
  # Not published: only the other services can reach it.
  db:
    image: postgres:18
    environment:
      POSTGRES_USER: starcast
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the image first runs a temporary server that listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=starcast]
      interval: 2s
      retries: 30
    restart: unless-stopped

  job:
    <<: *starcast
    command: [bootstrap]
    environment: *database
    depends_on:
      db:
        condition: service_healthy

  # Trains again whenever the store has changed, at most once in this time.
  trainer:
    <<: *starcast
    command: [train, --every, "${STARCAST_TRAIN_EVERY:-6h}"]
    environment: *database
    cpu_shares: 128  # An eighth of the API's. A job's niceness counts only within its container.
    depends_on:
      job:
        condition: service_completed_successfully
    restart: unless-stopped

  api:
    <<: *starcast
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *database
      STARCAST_PUBLISHED_ON_LOOPBACK: *address
      STARCAST_API_KEYS: ${STARCAST_API_KEYS:-}
      STARCAST_READ_KEYS: ${STARCAST_READ_KEYS:-}
      STARCAST_ALLOWED_HOSTS: ${STARCAST_ALLOWED_HOSTS:-}
      STARCAST_CORS_ORIGINS: ${STARCAST_CORS_ORIGINS:-}
      STARCAST_ROOT_PATH: ${STARCAST_ROOT_PATH:-}
    ports:
      - {host_ip: *address, published: "8000", target: 8000}
    depends_on:
      job:
        condition: service_completed_successfully
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/health/ready", trust_env=False).raise_for_status()
      interval: 10s
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  database:
  cache:

# Two replicas on one PostgreSQL and one models folder. Put your load balancer in front of both.
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16) LATECALL_ADMIN_KEY=$(openssl rand -hex 32)
#   docker compose up --detach
x-replica: &replica
  build: .
  restart: unless-stopped
  stop_grace_period: 70s
  environment:
    LATECALL_DATABASE_URL: postgresql://latecall:${POSTGRES_PASSWORD:?choose one}@database/latecall
    LATECALL_ADMIN_KEY: ${LATECALL_ADMIN_KEY:-}
  volumes:
    - data:/data
  depends_on:
    database:
      condition: service_healthy

services:
  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]
  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8002:8000"]
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: latecall
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "latecall"]
      interval: 2s
      retries: 30

volumes:
  data:
  database:

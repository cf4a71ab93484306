# One container:  docker compose up
# A cluster:      docker compose --profile cluster up node1 node2
#                 with POSTGRES_PASSWORD, BAYESGATE_ADMIN_TOKEN and BAYESGATE_FEEDBACK_TOKEN in .env
#
# Every BAYESGATE_* setting in .env is passed on. This needs Compose 2.24 or newer.

x-service: &service
  build: .
  env_file: [{path: .env, required: false}]
  restart: unless-stopped
  stop_grace_period: 35s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# The tokens may also come from the shell. The rest is fixed by the volumes and ports below.
x-environment: &environment
  BAYESGATE_STORE: /var/lib/bayesgate
  BAYESGATE_HOST: 0.0.0.0
  BAYESGATE_PORT: 8000
  BAYESGATE_ADMIN_TOKEN: ${BAYESGATE_ADMIN_TOKEN:-}
  BAYESGATE_FEEDBACK_TOKEN: ${BAYESGATE_FEEDBACK_TOKEN:-}
  BAYESGATE_SCORE_TOKEN: ${BAYESGATE_SCORE_TOKEN:-}

x-node: &node
  <<: *service
  profiles: [cluster]
  environment:
    <<: *environment
    BAYESGATE_DATABASE_URL: postgresql://bayesgate@postgres/bayesgate
    BAYESGATE_WORKERS: ${BAYESGATE_WORKERS:-2}
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  depends_on:
    postgres:
      condition: service_healthy

services:
  bayesgate:
    <<: *service
    environment: *environment
    ports:
      - 127.0.0.1:${BAYESGATE_PORT:-8000}:8000
      # With BAYESGATE_MILTER_PORT=8785 in .env, for Postfix:
      # - 127.0.0.1:785:8785
      # With BAYESGATE_SPAMD_PORT=8783, for Exim and spamc:
      # - 127.0.0.1:783:8783
    volumes: ["store:/var/lib/bayesgate"]

  postgres:
    image: postgres:15
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: bayesgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, bayesgate]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]

  node1:
    <<: *node
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["node1:/var/lib/bayesgate"]

  node2:
    <<: *node
    ports: ["127.0.0.1:8002:8000"]
    volumes: ["node2:/var/lib/bayesgate"]

volumes:
  store:
  postgres:
  node1:
  node2:

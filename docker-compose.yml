# One container:  docker compose up
# A cluster:      docker compose --profile cluster up node1 node2
#                 with POSTGRES_PASSWORD, BAYESGATE_ADMIN_TOKEN and BAYESGATE_FEEDBACK_TOKEN in .env

x-service: &service
  build: .
  restart: unless-stopped
  stop_grace_period: 35s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-tokens: &tokens
  BAYESGATE_ADMIN_TOKEN: ${BAYESGATE_ADMIN_TOKEN:-}
  BAYESGATE_FEEDBACK_TOKEN: ${BAYESGATE_FEEDBACK_TOKEN:-}
  BAYESGATE_SCORE_TOKEN: ${BAYESGATE_SCORE_TOKEN:-}

x-node: &node
  <<: *service
  profiles: [cluster]
  environment:
    <<: *tokens
    BAYESGATE_DATABASE_URL: postgresql://bayesgate@postgres/bayesgate
    BAYESGATE_WORKERS: 2
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  depends_on:
    postgres:
      condition: service_healthy

services:
  bayesgate:
    <<: *service
    environment: *tokens
    ports: ["127.0.0.1:8000:8000"]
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

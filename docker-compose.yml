# A container per service, each with only its own state. See docs/compose.md.
#
#   docker compose run --rm cli init
#   docker compose up -d

x-container: &container
  image: ${LLMAGENT_IMAGE:-llmagent}
  build: &build
    context: .
    dockerfile: deploy/Dockerfile
    target: service
    args:
      BASE_IMAGE: ${BASE_IMAGE:-debian:bookworm-slim}
      BUILD_IMAGE: ${BUILD_IMAGE:-rust:1.95-bookworm}
      PACKAGES: ${PACKAGES-git make}
      LLMAGENT_COMMIT: ${LLMAGENT_COMMIT:-}
  init: true
  read_only: true
  tmpfs: ["/tmp:exec"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [default, bus]
  extra_hosts: ["host.docker.internal:host-gateway"]
  logging: &logging
    driver: json-file
    options: {max-size: 5m, max-file: "3"}

x-service: &service
  <<: *container
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on: [bus]
  environment: {LLMAGENT_STATE: /state, LLMAGENT_JOIN: /state/join.json, HOME: /state}
  healthcheck: &health
    test: [CMD, llmagent, probe]
    interval: 30s
    timeout: 10s
    start_period: 1m

# For whatever reads the config: without `timezone` there, the host's counts.
x-zone: &zone
  TZ: ${TZ:-}
  LLMAGENT_ZONE_FILE: /etc/host-localtime

# Provisioning, backups and restores need every service's state.
x-terminal: &terminal
  <<: *container
  entrypoint: llmagent
  environment:
    <<: *zone
    LLMAGENT_BUS_HOST: bus
    LLMAGENT_WEB_PUBLISHED: "127.0.0.1:${WEB_PORT:-8787}"
  volumes:
    - /etc/localtime:/etc/host-localtime:ro
    - home:/var/lib/llmagent
    - cli:/var/lib/llmagent/.llmagent/state/cli
    - nats-server:/var/lib/llmagent/.llmagent/state/nats-server
    - agent-core:/var/lib/llmagent/.llmagent/state/agent-core
    - telegram:/var/lib/llmagent/.llmagent/state/telegram
    - vk:/var/lib/llmagent/.llmagent/state/vk
    - discord:/var/lib/llmagent/.llmagent/state/discord
    - slack:/var/lib/llmagent/.llmagent/state/slack
    - whatsapp:/var/lib/llmagent/.llmagent/state/whatsapp
    - memory:/var/lib/llmagent/.llmagent/state/memory
    - scheduler:/var/lib/llmagent/.llmagent/state/scheduler
    - mcp:/var/lib/llmagent/.llmagent/state/mcp
    - browser:/var/lib/llmagent/.llmagent/state/browser
    - uuid:/var/lib/llmagent/.llmagent/state/uuid
    - mail:/var/lib/llmagent/.llmagent/state/mail
    - web:/var/lib/llmagent/.llmagent/state/web
    - ${LLMAGENT_BACKUPS:-backups}:/var/backups/llmagent

x-third-party: &third-party
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: *logging

services:
  cli:
    <<: *terminal
    profiles: [cli]
    command: status

  provision:
    <<: *terminal
    command: provision

  # It ends at once, with success, unless `backup.every` is set. Any other end counts as a failure, so Docker starts it
  # again, also after a reboot.
  backup:
    <<: *terminal
    command: backup --scheduled
    restart: on-failure
    depends_on:
      provision: {condition: service_completed_successfully}

  bus:
    <<: *service
    command: nats-server -c /var/lib/llmagent/.llmagent/state/nats-server/nats.conf
    environment: {GOGC: "25", GOMAXPROCS: "1"}
    # nats-server takes SIGTERM for a failure.
    stop_signal: SIGINT
    depends_on:
      provision: {condition: service_completed_successfully}
    networks: [bus]
    volumes: ["nats-server:/var/lib/llmagent/.llmagent/state/nats-server"]
    healthcheck:
      <<: *health
      test: [CMD, llmagent, probe, --bus, /var/lib/llmagent/.llmagent/state/nats-server/join.json]

  agent-core:
    <<: *service
    command: llmagent-agent-core
    environment:
      <<: *zone
      LLMAGENT_JOIN: /var/lib/llmagent/.llmagent/state/agent-core/join.json
    # So that it stops first: its last steps need the tools, and its last deliveries the channels.
    depends_on: [bus, telegram, vk, memory, scheduler, mcp]
    volumes:
      - /etc/localtime:/etc/host-localtime:ro
      - home:/var/lib/llmagent
      - agent-core:/var/lib/llmagent/.llmagent/state/agent-core

  telegram:
    <<: *service
    command: llmagent-telegram
    volumes: ["telegram:/state", "bot-api:/var/lib/telegram-bot-api:ro"]

  vk:
    <<: *service
    command: llmagent-vk
    volumes: ["vk:/state"]

  discord:
    <<: *service
    profiles: [discord]
    command: llmagent-discord
    volumes: ["discord:/state"]

  slack:
    <<: *service
    profiles: [slack]
    command: llmagent-slack
    volumes: ["slack:/state"]

  whatsapp:
    <<: *service
    profiles: [whatsapp]
    command: llmagent-whatsapp
    volumes: ["whatsapp:/state"]

  memory:
    <<: *service
    command: llmagent-memory
    volumes: ["memory:/state"]

  scheduler:
    <<: *service
    command: llmagent-scheduler
    volumes: ["scheduler:/state"]

  mcp:
    <<: *service
    command: llmagent-mcp
    volumes: ["mcp:/state"]

  browser:
    <<: *service
    profiles: [browser]
    image: ${LLMAGENT_IMAGE:-llmagent}-browser
    build:
      <<: *build
      target: browser
    command: llmagent-browser
    shm_size: 512m
    volumes: ["browser:/state"]

  uuid:
    <<: *service
    profiles: [uuid]
    command: llmagent-uuid
    volumes: ["uuid:/state"]

  mail:
    <<: *service
    profiles: [mail]
    command: llmagent-mail
    volumes: ["mail:/state"]

  # `web.listen` does not apply here: the port is published on the host's loopback.
  web:
    <<: *service
    profiles: [web]
    command: llmagent-web
    environment: {LLMAGENT_STATE: /state, LLMAGENT_JOIN: /state/join.json, LLMAGENT_WEB_LISTEN: "0.0.0.0:8787"}
    ports: ["127.0.0.1:${WEB_PORT:-8787}:8787"]
    volumes: ["web:/state"]

  # Set `channels.telegram.apiRoot` to http://bot-api:8081. The id and the hash are from https://my.telegram.org.
  bot-api:
    <<: *third-party
    profiles: [bot-api]
    image: aiogram/telegram-bot-api:latest
    user: "10001:10001"
    entrypoint: [telegram-bot-api, --local, --dir=/var/lib/telegram-bot-api, --temp-dir=/tmp]
    environment:
      TELEGRAM_API_ID: ${TELEGRAM_API_ID:-}
      TELEGRAM_API_HASH: ${TELEGRAM_API_HASH:-}
    # Whichever mounts the volume first decides its owner.
    depends_on: [telegram]
    volumes: ["bot-api:/var/lib/telegram-bot-api"]

  # Set `telemetry.endpoint` to http://collector:4318, and open http://127.0.0.1:3000.
  collector:
    <<: *third-party
    profiles: [observability]
    image: otel/opentelemetry-collector-contrib:0.128.0
    ports: ["127.0.0.1:4318:4318"]
    volumes: ["./deploy/observability/collector.yaml:/etc/otelcol-contrib/config.yaml:ro"]

  prometheus:
    <<: *third-party
    profiles: [observability]
    image: prom/prometheus:v3.4.1
    volumes:
      - ./deploy/observability/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/observability/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  tempo:
    <<: *third-party
    profiles: [observability]
    image: grafana/tempo:2.8.1
    command: -config.file=/etc/tempo.yaml
    volumes: ["./deploy/observability/tempo.yaml:/etc/tempo.yaml:ro", "tempo:/var/tempo"]

  loki:
    <<: *third-party
    profiles: [observability]
    image: grafana/loki:3.5.1
    volumes: ["./deploy/observability/loki.yaml:/etc/loki/local-config.yaml:ro", "loki:/loki"]

  grafana:
    <<: *third-party
    profiles: [observability]
    image: grafana/grafana:12.0.2
    ports: ["127.0.0.1:3000:3000"]
    environment: {GF_ANALYTICS_REPORTING_ENABLED: "false"}
    volumes:
      - ./deploy/observability/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/observability/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

networks:
  bus: {internal: true}

volumes:
  home:
  backups:
  cli:
  nats-server:
  agent-core:
  telegram:
  vk:
  discord:
  slack:
  whatsapp:
  memory:
  scheduler:
  mcp:
  browser:
  uuid:
  mail:
  web:
  bot-api:
  prometheus:
  tempo:
  loki:
  grafana:

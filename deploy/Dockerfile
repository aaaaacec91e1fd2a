# One image for the bus and every service; the target `browser` adds Chromium.
ARG BASE_IMAGE=debian:bookworm-slim
ARG BUILD_IMAGE=rust:1.95-bookworm

FROM ${BUILD_IMAGE} AS build
LABEL llmagent.stage=build
WORKDIR /source
COPY . .
# For `--version`.
ARG LLMAGENT_COMMIT
# Binaries in dist/bin are taken as they are, which spares a small server the compiler.
RUN if [ -d dist/bin ]; then mv dist /built; else cargo install --locked --path services/cli --features whatsapp --root /built; fi

FROM ${BASE_IMAGE} AS service
# What `exec` and MCP servers may need.
ARG PACKAGES="git make"
RUN set -- nats-server ca-certificates tzdata poppler-utils ${PACKAGES}; \
    dpkg -s "$@" >/dev/null 2>&1 || { \
        apt-get update && apt-get install -y --no-install-recommends "$@" && rm -rf /var/lib/apt/lists/*; }
# A new volume takes its owner and mode from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/llmagent llmagent \
    && cd /var/lib && umask 077 \
    && for name in cli nats-server agent-core telegram vk discord slack whatsapp memory scheduler mcp browser uuid mail web; do \
        mkdir -p "llmagent/.llmagent/state/$name"; done \
    && install -d /var/backups /var/backups/llmagent && chmod 700 /var/backups/llmagent \
    && mkdir telegram-bot-api && chown -R llmagent: llmagent telegram-bot-api /var/backups/llmagent
COPY --from=build /built/bin/ /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/llmagent
ENV HOME=/var/lib/llmagent MALLOC_ARENA_MAX=1
CMD ["llmagent", "up"]

FROM service AS browser
USER root
RUN apt-get update && apt-get install -y --no-install-recommends chromium fonts-dejavu-core && rm -rf /var/lib/apt/lists/*
USER 10001:10001

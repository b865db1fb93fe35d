# Two images. From the project's root:
#   docker build -f deploy/Dockerfile -t REGISTRY/bootc-rollout:0.2.0 .
#   docker build -f deploy/Dockerfile -t REGISTRY/bootc-rollout-daemon:0.2.0 --target daemon .
# The base needs apt, nsenter, and glibc for Temporal's native module, which rules out Alpine.
ARG NODE_IMAGE=docker.io/library/node:24-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.js && node scripts/assemble-image.js /app

# The daemon alone, for every node to pull.
FROM ${NODE_IMAGE} AS daemon
COPY --from=build /src/package.json /app/
COPY --from=build /src/dist/daemon-bundle /app/daemon
RUN ln -s /app/daemon/main.cjs /usr/local/bin/bootc-rollout && bootc-rollout --version && nsenter --version
ENV NODE_ENV=production
USER 1000:1000
ENTRYPOINT ["bootc-rollout"]
CMD ["--help"]

# Every command, the daemon included. As the last stage, it is the default.
FROM ${NODE_IMAGE} AS full
# The worker checks Temporal's certificate against the system's authorities.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates \
  && apt-get clean \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /app ./
RUN ln -s /app/dist/cli/main.js /usr/local/bin/bootc-rollout && bootc-rollout --version && nsenter --version
ENV NODE_ENV=production
# Otherwise glibc keeps freed memory for each of the worker's threads.
ENV MALLOC_ARENA_MAX=2
USER 1000:1000
ENTRYPOINT ["bootc-rollout"]
CMD ["--help"]

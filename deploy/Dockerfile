# One image for the worker, the controller and the daemon. From the project's root:
#   docker build -f deploy/Dockerfile -t REGISTRY/bootc-rollout:0.1.0 .
# Temporal's native module needs glibc, which rules out Alpine.
ARG NODE_IMAGE=docker.io/library/node:24-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.js && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${NODE_IMAGE}
# The daemon needs nsenter, from util-linux. The worker checks Temporal's certificate against the system's authorities.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates util-linux \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/bootc-rollout && bootc-rollout --version && nsenter --version
ENV NODE_ENV=production
USER 1000:1000
ENTRYPOINT ["bootc-rollout"]
CMD ["--help"]

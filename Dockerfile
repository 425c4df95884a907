FROM node:22.22.0-alpine AS base
WORKDIR /app

FROM base AS build
COPY package.json package-lock.json ./
# The package builds itself on install, and its sources are not here yet.
RUN npm ci --ignore-scripts
COPY tsconfig.json tsdown.config.mjs ./
COPY src src
RUN npm run build

FROM build AS demo
COPY examples/demo examples/demo
USER node
CMD ["node", "examples/demo/main.mjs", "--no-processor"]

FROM build AS pruned
# Making redis a required peer keeps it, at its locked version.
RUN npm pkg delete devDependencies peerDependenciesMeta && npm prune --ignore-scripts

FROM base
COPY --from=pruned /app/package.json ./
COPY --from=pruned /app/node_modules node_modules
COPY --from=pruned /app/dist dist
# The default state folder is below this one. A new volume that is mounted here takes this owner and mode.
RUN mkdir -m 700 /var/lib/fallback-alert && chown 1000:1000 /var/lib/fallback-alert
VOLUME /var/lib/fallback-alert
ENV XDG_STATE_HOME=/var/lib/fallback-alert
ENV FALLBACK_ALERT_LISTEN=0.0.0.0:4318 FALLBACK_ALERT_GRPC_LISTEN=0.0.0.0:4317
# The user "node", by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 4317 4318
# Docker passes its proxy into containers, and BusyBox ignores no_proxy. "-Y off" keeps the check from using the proxy.
HEALTHCHECK --interval=5s --timeout=3s --retries=12 CMD ["wget", "-Y", "off", "-q", "-O", "/dev/null", "http://127.0.0.1:4318/healthz"]
ENTRYPOINT ["node", "dist/cli.mjs"]
CMD ["serve"]

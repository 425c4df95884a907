# apps -> Collector (127.0.0.1:4317 and :4318) -> fallback-alert -> Jaeger (http://127.0.0.1:16686)
# The status page is at http://127.0.0.1:4319.
name: fallback-alert

# Docker hands the host's proxy to every container, and BusyBox's wget ignores no_proxy. `-Y off` keeps checks off it.
x-healthcheck: &healthcheck
  interval: 5s
  timeout: 3s
  retries: 12

services:
  # It keeps its traces in memory. Its Badger storage would refuse any span with a prompt of more than 65,000 bytes.
  jaeger:
    image: jaegertracing/jaeger:2.12.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:16686:16686
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -Y, "off", -q, -O, /dev/null, "http://127.0.0.1:13133/status"]

  # Its health check is in the Dockerfile. It does not depend on Jaeger, since it must start and alert without it.
  fallback-alert:
    build: .
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:4319:4318
    env_file:
      - path: .env
        required: false
    environment:
      FALLBACK_ALERT_FORWARD: http://jaeger:4318
      # Behind a proxy, Jaeger must still be reached directly.
      no_proxy: jaeger,${no_proxy:-${NO_PROXY:-}}
      FALLBACK_ALERT_JAEGER_URL: ${FALLBACK_ALERT_JAEGER_URL:-http://127.0.0.1:16686}
      FALLBACK_ALERT_STATE_DIR: /var/lib/fallback-alert
    volumes:
      - state:/var/lib/fallback-alert

  collector:
    # The official image has nothing that could run a health check.
    build:
      dockerfile_inline: |
        FROM otel/opentelemetry-collector:0.165.0
        COPY --from=busybox:1.37.0-musl /bin/busybox /busybox
    restart: unless-stopped
    command: [--config=/etc/otel-config.yaml]
    volumes:
      - ./otel-config.yaml:/etc/otel-config.yaml:ro
    environment:
      COLLECTOR_GRPC_LISTEN: 0.0.0.0:4317
      COLLECTOR_HTTP_LISTEN: 0.0.0.0:4318
      NO_PROXY: fallback-alert
      no_proxy: fallback-alert
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    healthcheck:
      <<: *healthcheck
      test: [CMD, /busybox, wget, -Y, "off", -q, -O, /dev/null, "http://127.0.0.1:8888/metrics"]
    depends_on:
      fallback-alert:
        condition: service_healthy

  # Plays one conversation with a failover and a late clarify failure, then exits.
  demo:
    build:
      context: .
      target: demo
    environment:
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    depends_on:
      collector:
        condition: service_healthy

volumes:
  # Primaries, incidents, waiting alerts, and the spans that wait for Jaeger. Those hold prompts.
  state:

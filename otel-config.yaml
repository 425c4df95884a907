# OpenTelemetry Collector 0.144 or later: apps -> Collector -> fallback-alert serve -> Jaeger.
# The queue here carries spans over a restart of the stage. The stage's spool carries them over an outage of
# Jaeger, since spans that wait here raise no alert until the stage takes them.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC_LISTEN:-127.0.0.1:4317}
        max_recv_msg_size_mib: 64 # the default, 4, is too little for a batch with large prompts
      http:
        endpoint: ${env:COLLECTOR_HTTP_LISTEN:-127.0.0.1:4318}
        max_request_body_size: 67108864 # 64 MiB

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024

exporters:
  otlp_http/fallback_alert:
    endpoint: ${env:COLLECTOR_STAGE_URL:-http://fallback-alert:4318}
    # On one host or network, gzip would cost more CPU than the stage's own work.
    compression: none
    # Longer than the stage waits for its upstream, so that the stage's answer is heard.
    timeout: 35s
    retry_on_failure:
      initial_interval: 1s
      max_interval: 15s
      max_elapsed_time: 0s # never give up
    sending_queue:
      sizer: bytes
      queue_size: 268435456 # 256 MiB; when it is full, apps are told to retry
      # One sender keeps batches in order, so a failed call reaches the stage before its retry.
      num_consumers: 1
      batch:
        flush_timeout: 200ms
        min_size: 1048576
        max_size: 16777216 # Jaeger takes 20 MiB

service:
  pipelines:
    # Add no sampler or filter here: the stage must see every call. Sample after it.
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/fallback_alert]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: 127.0.0.1
                port: ${env:COLLECTOR_METRICS_PORT:-8888}

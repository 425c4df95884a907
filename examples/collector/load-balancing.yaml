# OpenTelemetry Collector, contrib distribution: apps -> Collector -> several replicas of fallback-alert serve.
# A replica judges whole traces best, so the Collector picks one by trace id. Older releases call the exporter
# `loadbalancing`. While a replica is listed but does not answer, the whole queue waits for it.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC_LISTEN:-0.0.0.0:4317}
        max_recv_msg_size_mib: 64 # the default, 4, is too little for a batch with large prompts
      http:
        endpoint: ${env:COLLECTOR_HTTP_LISTEN:-0.0.0.0:4318}
        max_request_body_size: 67108864 # 64 MiB

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024

exporters:
  load_balancing:
    routing_key: traceID
    resolver:
      dns:
        hostname: fallback-alert # resolves to every replica, as a headless Service does
        port: "4317"
    # Spans wait here, before a replica is picked, so that a retry can go to another replica.
    sending_queue:
      sizer: bytes
      queue_size: 268435456 # 256 MiB; when it is full, apps are told to retry
      # One sender keeps batches in order, so a failed call reaches its replica before its retry.
      num_consumers: 1
      batch:
        flush_timeout: 200ms
        min_size: 1048576
        max_size: 16777216 # Jaeger takes 20 MiB
    retry_on_failure:
      enabled: true
      initial_interval: 1s
      max_interval: 15s
      max_elapsed_time: 0s # never give up
    timeout: 2m # for one batch, whose parts go to the replicas in turn
    protocol:
      otlp:
        tls:
          insecure: true
        compression: none
        # Longer than the stage waits for its upstream, so that the stage's answer is heard.
        timeout: 35s
        # A replica's own queue is lost when the replica leaves, so it has none.
        sending_queue:
          enabled: false
        retry_on_failure:
          enabled: false

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [load_balancing]

# OpenTelemetry Collector, contrib distribution: apps -> Collector -> fallback-alert serve -> Collector -> your backend.
# The stage sees every span, and the sampler after it keeps each trace that shows a fallback or a lost question.
#
#   fallback-alert serve --listen 127.0.0.1:14318 --forward http://127.0.0.1:24318
#
# A fallback that is found later than the sampler's `decision_wait` still alerts, but cannot save its trace.
# The tests do not run `tail_sampling`.

receivers:
  otlp:
    protocols:
      grpc: { max_recv_msg_size_mib: 64 } # the default, 4, is too little for large prompts
      http: {}
  otlp/annotated:
    protocols: { http: { endpoint: "127.0.0.1:24318" } }

processors:
  tail_sampling:
    policies:
      - name: fallbacks
        type: string_attribute
        string_attribute: { key: fallback.kind, values: [failover, reroute, switch, exhausted, recovery] }
      - name: undelivered
        type: string_attribute
        string_attribute: { key: clarify.outcome, values: [undelivered] }
      - name: rescued
        type: boolean_attribute
        boolean_attribute: { key: clarify.fallback, value: true }
      - name: the-rest
        type: probabilistic
        probabilistic: { sampling_percentage: 5 }

exporters:
  otlp_http/fallback_alert:
    endpoint: http://127.0.0.1:14318
    compression: none
    sending_queue: { num_consumers: 1 } # keeps batches in order
  otlp_http/backend:
    endpoint: http://jaeger.internal:4318

service:
  pipelines:
    traces/detect:
      receivers: [otlp]
      exporters: [otlp_http/fallback_alert]
    traces/store:
      receivers: [otlp/annotated]
      processors: [tail_sampling]
      exporters: [otlp_http/backend]

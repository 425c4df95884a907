# Alerting rules on otel-fallback-alert's metrics. docs/on-call.md explains them.
groups:
  - name: fallback-alert
    rules:
      # A restart forgets the last call, so this looks back a day. Suit the half hour to your quietest time.
      - alert: NoModelCalls
        expr: |
          time() - max by (service, environment) (max_over_time(fallback_alert_last_call_timestamp_seconds[1d])) > 1800
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} has shown no model call for {{ $value | humanizeDuration }}"

      - alert: NoModelCallsAtAll
        expr: |
          count(fallback_alert_sessions) unless count(max_over_time(fallback_alert_last_call_timestamp_seconds[1d]))
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: fallback-alert is running, but no model call reaches it

      - alert: AlertsLost
        expr: |
          sum by (instance) (increase(fallback_alert_alerts_total{result=~"failed|dropped"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Alerts from {{ $labels.instance }} were refused or dropped. Its log says why"

      - alert: AlertsDelayed
        expr: |
          sum by (instance) (increase(fallback_alert_retries_total[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach a destination for its alerts. Its log says which"

      - alert: SpoolFilling
        expr: fallback_alert_serve_spool_bytes / fallback_alert_serve_spool_limit_bytes > 0.5
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot forward its spans, and its spool is {{ $value | humanizePercentage }} full"

      # The least count keeps one failure at a quiet hour from being a high rate.
      - alert: ModelErrorRateHigh
        expr: |
          sum by (service, environment, provider, model) (increase(fallback_alert_calls_total{outcome="failed"}[5m]))
          /
          sum by (service, environment, provider, model) (increase(fallback_alert_calls_total{outcome!="aborted"}[5m]))
          > 0.2
          and
          sum by (service, environment, provider, model) (increase(fallback_alert_calls_total{outcome="failed"}[5m]))
          >= 5
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }}: {{ $value | humanizePercentage }} of the calls to {{ $labels.model }} fail"

      # A failed call may be retried or stood in for. This counts what users went without.
      - alert: RequestsUnanswered
        expr: |
          sum by (service, environment, provider, model) (increase(fallback_alert_requests_total{fate=~"unanswered|late"}[5m]))
          /
          sum by (service, environment, provider, model) (increase(fallback_alert_requests_total[5m]))
          >= 0.1
          and
          sum by (service, environment, provider, model) (increase(fallback_alert_requests_total{fate=~"unanswered|late"}[5m]))
          >= 5
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }}: {{ $value | humanizePercentage }} of the requests to {{ $labels.model }} are unanswered or late"

  # Leave this group out if you set FALLBACK_ALERT_ALERTMANAGER_URL, which sends the same alerts with more detail.
  - name: fallback-alert-incidents
    rules:
      - alert: ModelIncident
        expr: max by (service, environment, provider, model) (fallback_alert_incidents{level="down"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.service }}: {{ $labels.model }} is down, and requests get no answer"

      - alert: ModelIncident
        expr: max by (service, environment, provider, model) (fallback_alert_incidents{level="fallback"}) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }}: most of the work of {{ $labels.model }} is done by a fallback"

      - alert: ModelIncident
        expr: max by (service, environment, provider, model) (fallback_alert_incidents{level="degraded"}) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.service }}: {{ $labels.model }} is degraded"

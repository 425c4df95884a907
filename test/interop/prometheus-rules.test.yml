# For `promtool test rules`. Time starts at 0, and each series has a sample a minute.
rule_files: [../../examples/on-call/prometheus-rules.yml]
evaluation_interval: 1m

tests:
  - name: a service that falls silent is told, also after a restart has forgotten it
    interval: 1m
    input_series:
      - series: fallback_alert_last_call_timestamp_seconds{service="quiet", environment="production"}
        values: 0+60x10 stale
      - series: fallback_alert_last_call_timestamp_seconds{service="busy", instance="a"}
        values: 0+60x60
      - series: fallback_alert_last_call_timestamp_seconds{service="busy", instance="b"}
        values: 0x60
      - series: fallback_alert_sessions
        values: 1x60
    alert_rule_test:
      - { alertname: NoModelCalls, eval_time: 39m }
      - { alertname: NoModelCallsAtAll, eval_time: 45m }
      - alertname: NoModelCalls
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning, service: quiet, environment: production }
            exp_annotations: { summary: quiet has shown no model call for 35m 0s }

  - name: a stage that has never seen a call is told
    interval: 1m
    input_series:
      - series: fallback_alert_sessions
        values: 0x40
    alert_rule_test:
      - { alertname: NoModelCallsAtAll, eval_time: 29m }
      - alertname: NoModelCallsAtAll
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "fallback-alert is running, but no model call reaches it" }

  - name: one refused alert is told, and retries only when they go on
    interval: 1m
    input_series:
      - series: fallback_alert_alerts_total{instance="a", result="failed"}
        values: 0 0 1x30
      - series: fallback_alert_alerts_total{instance="b", result="throttled"}
        values: 0+5x30
      - series: fallback_alert_retries_total{instance="a"}
        values: 0 3x30
      - series: fallback_alert_retries_total{instance="b"}
        values: 0+1x30
    alert_rule_test:
      - alertname: AlertsLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: Alerts from a were refused or dropped. Its log says why }
      - { alertname: AlertsLost, eval_time: 20m }
      - { alertname: AlertsDelayed, eval_time: 10m }
      - alertname: AlertsDelayed
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: b cannot reach a destination for its alerts. Its log says which }

  - name: a spool is told once it is more than half full
    interval: 1m
    input_series:
      - series: fallback_alert_serve_spool_bytes{instance="a"}
        values: 0 50 75
      - series: fallback_alert_serve_spool_limit_bytes{instance="a"}
        values: 100x2
    alert_rule_test:
      - { alertname: SpoolFilling, eval_time: 1m }
      - alertname: SpoolFilling
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a cannot forward its spans, and its spool is 75% full" }

  - name: the error rate adds up reasons, leaves out aborted calls, and needs several failures
    interval: 1m
    input_series:
      - series: fallback_alert_calls_total{service="bot", model="failing", outcome="answered"}
        values: 0+6x10
      - series: fallback_alert_calls_total{service="bot", model="failing", outcome="aborted"}
        values: 0+90x10
      - series: fallback_alert_calls_total{service="bot", model="failing", outcome="failed", reason="timeout"}
        values: 0+1x10
      - series: fallback_alert_calls_total{service="bot", model="failing", outcome="failed", reason="rate_limit"}
        values: 0+3x10
      - series: fallback_alert_calls_total{service="bot", model="busy", outcome="answered"}
        values: 0+100x10
      - series: fallback_alert_calls_total{service="bot", model="busy", outcome="failed", reason="timeout"}
        values: 0+3x10
      - series: fallback_alert_calls_total{service="bot", model="rare", outcome="failed", reason="timeout"}
        values: 0x6 1x4
    alert_rule_test:
      - alertname: ModelErrorRateHigh
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, service: bot, model: failing }
            exp_annotations: { summary: "bot: 40% of the calls to failing fail" }

  - name: unanswered and late requests add up, and those that a fallback answered do not count
    interval: 1m
    input_series:
      - series: fallback_alert_requests_total{service="bot", model="slow", fate="answered"}
        values: 0+8x10
      - series: fallback_alert_requests_total{service="bot", model="slow", fate="unanswered"}
        values: 0+1x10
      - series: fallback_alert_requests_total{service="bot", model="slow", fate="late"}
        values: 0+1x10
      - series: fallback_alert_requests_total{service="bot", model="covered", fate="stoodIn"}
        values: 0+100x10
      - series: fallback_alert_requests_total{service="bot", model="covered", fate="unanswered"}
        values: 0+2x10
      - series: fallback_alert_requests_total{service="bot", model="rare", fate="unanswered"}
        values: 0x6 1x4
    alert_rule_test:
      - alertname: RequestsUnanswered
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, service: bot, model: slow }
            exp_annotations: { summary: "bot: 20% of the requests to slow are unanswered or late" }

  - name: an incident is one alert for all replicas, whose severity follows its level
    interval: 1m
    input_series:
      - series: fallback_alert_incidents{instance="a", level="degraded", service="bot", model="gpt-4o"}
        values: 0 1 0 0 0
      - series: fallback_alert_incidents{instance="a", level="fallback", service="bot", model="gpt-4o"}
        values: 0 0 1 0 0
      - series: fallback_alert_incidents{instance="a", level="down", service="bot", model="gpt-4o"}
        values: 0 0 0 1 0
      - series: fallback_alert_incidents{instance="b", level="down", service="bot", model="gpt-4o"}
        values: 0 0 0 1 0
    alert_rule_test:
      - alertname: ModelIncident
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: info, service: bot, model: gpt-4o }
            exp_annotations: { summary: "bot: gpt-4o is degraded" }
      - alertname: ModelIncident
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, service: bot, model: gpt-4o }
            exp_annotations: { summary: "bot: most of the work of gpt-4o is done by a fallback" }
      - alertname: ModelIncident
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, service: bot, model: gpt-4o }
            exp_annotations: { summary: "bot: gpt-4o is down, and requests get no answer" }
      - { alertname: ModelIncident, eval_time: 4m }

route:
  receiver: chat
  group_by: [alertname, service, environment]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    # Only production wakes someone, and only when nothing answers.
    - receiver: pager
      matchers:
        - severity="critical"
        - environment="production"

# Put your own pagerduty_configs, slack_configs or the like in place of these.
receivers:
  - name: pager
    webhook_configs:
      - url: https://pager.example/alerts
        send_resolved: true
  - name: chat
    webhook_configs:
      - url: https://chat.example/alerts
        send_resolved: true

# Example alert rules. Gauges describe the whole installation, so every replica reports the same
# value: take their max. Counters are each replica's own: take their sum.
groups:
  - name: latecall
    rules:
      # With every replica down there are no samples, so no other rule can fire.
      - alert: LatecallDown
        expr: absent(latecall_database_up)
        for: 1m
        annotations:
          summary: No replica answers Prometheus.
      - alert: LatecallDatabaseDown
        expr: min(latecall_database_up) == 0
        for: 1m
        annotations:
          summary: Checkout gets 503 until the database takes writes again.
      - alert: LatecallFailing
        expr: max(latecall_health{state="failing"}) == 1
        for: 10m
        annotations:
          summary: GET /monitor says what is wrong and what to do.
      - alert: LatecallErrors
        expr: >
          sum(rate(latecall_request_seconds_count{route="/predict",status=~"5.."}[5m]))
          / sum(rate(latecall_request_seconds_count{route="/predict"}[5m])) > 0.01
        for: 5m
        annotations:
          summary: Over 1% of checkouts get no score.
      - alert: LatecallSlow
        expr: >
          histogram_quantile(0.99,
          sum by (le) (rate(latecall_request_seconds_bucket{route="/predict"}[5m]))) > 0.1
        for: 10m
        annotations:
          summary: One checkout in a hundred waits over 100 ms.
      - alert: LatecallOutcomesLate
        expr: max(latecall_outcome_lag_seconds) > 6 * 3600
        annotations:
          summary: The order system has not moved complete_through for six hours.
      - alert: LatecallQueueUnworked
        expr: max(latecall_queue_age_seconds) > 3600
        for: 10m
        annotations:
          summary: An alert has waited an hour for its call.
      - alert: LatecallWatcherBehind
        expr: max(latecall_watcher_lag_seconds) > 120
        for: 2m
        annotations:
          summary: Decisions are overdue, so alerts will come at short notice. Read the server's log.
      - alert: LatecallWebhooksBackingUp
        expr: max(latecall_outbox_backlog) > 1000
        for: 15m
        annotations:
          summary: GET /webhooks shows which receiver is failing.

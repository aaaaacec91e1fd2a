# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a service that stops reporting is noticed, and one that runs on is not
    interval: 1m
    input_series:
      - {series: 'llmagent_service_start_time_seconds{job="llmagent-vk"}', values: 100x4 stale}
      - {series: 'llmagent_service_start_time_seconds{job="llmagent-memory"}', values: 100x20}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="ServiceSilent", job="llmagent-vk"}', value: 1}]

  - name: three new start times in half an hour are a restart loop
    interval: 1m
    input_series:
      - {series: 'llmagent_service_start_time_seconds{job="llmagent-vk"}', values: 100 100 200 300 400x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="ServiceRestarting"}', value: 1}]

  - name: the first failures after a start count, and old ones do not
    interval: 1m
    input_series:
      - {series: 'llmagent_turn_duration_seconds_count{agent="main", outcome="model_failed"}', values: _ _ 3x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="TurnsFailing"}', value: 1}]
      - expr: ALERTS
        eval_time: 30m
        exp_samples: []

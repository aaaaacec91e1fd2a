groups:
  - name: llmagent
    rules:
      - alert: CollectorDown
        expr: up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The collector does not answer, so no other alert can fire. Start it again.

      - alert: ServiceSilent
        expr: >-
          max by (job) (max_over_time(llmagent_service_start_time_seconds[6h]))
          unless on (job) llmagent_service_start_time_seconds
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has stopped reporting. See `llmagent status`."

      - alert: ServiceRestarting
        expr: changes(llmagent_service_start_time_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps restarting. See its log."

      - alert: ServiceHasProblems
        expr: llmagent_service_problems > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} reports a problem. `llmagent status` gives the remedy."

      - alert: ChannelDown
        expr: llmagent_channel_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.channel }}/{{ $labels.account }} takes no messages. Run `llmagent channels status --probe`."

      - alert: DeliveryStuck
        expr: llmagent_outbox_age_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: "A message for {{ $labels.channel }} has waited over ten minutes. See `llmagent status`."

      - alert: MessagesPilingUp
        expr: llmagent_queue_length{queue="waiting"} > 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Messages arrive faster than turns end.

      # A series begins with its first failure, which `increase` alone would miss.
      - alert: TurnsFailing
        expr: >-
          sum by (agent) (
            increase(llmagent_turn_duration_seconds_count{outcome!~"answered|stopped"}[15m])
            and llmagent_turn_duration_seconds_count offset 15m
            or llmagent_turn_duration_seconds_count{outcome!~"answered|stopped"}
            unless llmagent_turn_duration_seconds_count offset 15m
          ) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Turns of {{ $labels.agent }} are failing. `llmagent why` explains the last one."

      - alert: ModelFailing
        expr: >-
          sum by (gen_ai_request_model) (rate(gen_ai_client_operation_duration_seconds_count{error_type!=""}[15m]))
          / sum by (gen_ai_request_model) (rate(gen_ai_client_operation_duration_seconds_count[15m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Most calls to {{ $labels.gen_ai_request_model }} fail. Run `llmagent doctor --probe`."

      - alert: QuotaNearlySpent
        expr: llmagent_quota_used_ratio > 0.9
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.limit }} of {{ $labels.account }} is nearly spent. See `llmagent usage`."

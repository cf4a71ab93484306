# Example alerts. The counts are starting points: raise them if an ordinary day on your site comes near.
groups:
  - name: bayesgate-model
    rules:
      # Just under one reporter's default daily cap. With no `for`, it fires at the first scrape that shows it.
      - alert: BayesgateReportFlood
        expr: sum by (job) (increase(bayesgate_reports_total[5m])) > 200
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | printf "%.0f" }} reports came in five minutes. The console shows who sent them.'
          runbook: docs/runbook.md#a-reporter-poisoned-the-model

      # A flood too slow for the rule above still reaches the cap.
      - alert: BayesgateReportsHeld
        expr: sum by (job) (increase(bayesgate_reports_total{status="held"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Reports are being held. A reporter has reached the daily cap, or learning is off.
          runbook: docs/runbook.md#a-reporter-poisoned-the-model

      # At least ten in an hour, and over three times as many per message as in the day before.
      # Revoking the reports ends it.
      - alert: BayesgateFalsePositivesJumped
        expr: |
          sum by (job) (increase(bayesgate_corrections_total{kind="false_positive"}[1h])) >= 10
          and max by (job) (bayesgate_standing_corrections{kind="false_positive"}) >= 10
          unless
            sum by (job) (increase(bayesgate_corrections_total{kind="false_positive"}[1h]))
            / sum by (job) (increase(bayesgate_verdicts_total[1h]))
          <= 3 *
            sum by (job) (increase(bayesgate_corrections_total{kind="false_positive"}[1d] offset 1h))
            / sum by (job) (increase(bayesgate_verdicts_total[1d] offset 1h))
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | printf "%.0f" }} good messages were reported as wrongly flagged in an hour.'
          runbook: docs/runbook.md#false-positives-jumped

      # Needs no reports, which come late and never for blocked mail. The share of spam swings between
      # day and night, so it looks only at the hour after a switch, against the hour before.
      - alert: BayesgateNewModelFlagsMore
        expr: |
          (
              sum by (job) (increase(bayesgate_verdicts_total{would_be!="accept"}[10m]))
              / (sum by (job) (increase(bayesgate_verdicts_total[10m])) >= 100)
            -
              sum by (job) (increase(bayesgate_verdicts_total{would_be!="accept"}[1h] offset 1h))
              / sum by (job) (increase(bayesgate_verdicts_total[1h] offset 1h))
          ) > 0.2
          and on (job) (bayesgate_model_info unless on (job, version) bayesgate_model_info offset 1h)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The new version flags a further {{ $value | humanizePercentage }} of all mail.
          runbook: docs/runbook.md#a-new-model-is-bad

      - alert: BayesgateStoppedEnforcing
        expr: bayesgate_enforcing == 0 and max_over_time(bayesgate_enforcing[1d]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} accepts all mail: the live model knows too little of this site.'
          runbook: docs/runbook.md#a-new-model-is-bad

  - name: bayesgate-service
    rules:
      - alert: BayesgateDown
        expr: up{job="bayesgate"} == 0 or absent(up{job="bayesgate"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: bayesgate does not answer Prometheus.
          runbook: docs/runbook.md#the-service-is-down-or-overloaded

      # A node that can read its store and not write it has most likely run out of space.
      - alert: BayesgateCannotWrite
        expr: bayesgate_store_failing == 1 and bayesgate_lag_seconds <= 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot write to its store. It goes on scoring.'
          runbook: docs/runbook.md#the-disk-is-full

      - alert: BayesgateDatabaseAway
        expr: bayesgate_lag_seconds > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} last read the database {{ $value | humanizeDuration }} ago.'
          runbook: docs/runbook.md#the-database-is-away

      - alert: BayesgateMailUnscored
        expr: sum by (job, instance) (increase(bayesgate_unscored_total[10m])) >= 10
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} lets mail through unread. Its log gives the reason.'
          runbook: docs/runbook.md#the-service-is-down-or-overloaded

      # One message is enough: a mail server that lacks the token delivers all its mail unfiltered.
      - alert: BayesgateGatewayUnauthorized
        expr: sum by (job, instance, door) (increase(bayesgate_unauthorized_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A mail server on the {{ $labels.door }} door lacks the score token. Its mail is not filtered.
          runbook: docs/runbook.md#a-gateway-sends-no-token

      - alert: BayesgateGatewayWithoutToken
        expr: sum by (job, instance) (increase(bayesgate_tokenless_deliveries_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A mail server sends no token. Its mail is filtered, but users' own reports and mail do not count.
          runbook: docs/runbook.md#a-gateway-sends-no-token

      - alert: BayesgateLoginSendsSpam
        expr: max by (job, user) (bayesgate_outgoing_spam) > 0
        labels: {severity: critical}
        annotations:
          summary: 'The login {{ $labels.user }} has sent {{ $value }} spam messages. Its password may be stolen.'
          runbook: docs/runbook.md#a-login-sends-spam

      - alert: BayesgateDeliveriesDropped
        expr: sum by (job, instance, cause) (increase(bayesgate_deliveries_dropped_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} keeps leaving mail out of the delivery log ({{ $labels.cause }}).'
          runbook: docs/runbook.md#the-service-is-down-or-overloaded

      - alert: BayesgateOverloaded
        expr: rate(bayesgate_shed_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} refuses requests for lack of capacity.'
          runbook: docs/runbook.md#the-service-is-down-or-overloaded

# promtool test rules alerts_test.yml
# Each check lists all the alerts that fire, so a rule that fires without cause fails too.
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: a flood of ten reports a second alerts within a minute, and ends
    interval: 15s
    input_series:
      - &up {series: 'up{job="bayesgate"}', values: 1x600}
      - series: bayesgate_reports_total{job="bayesgate",label="spam",status="learned"}
        values: 0+1x40 190 290x60
      - series: bayesgate_reports_total{job="bayesgate",label="spam",status="held"}
        values: 0x41 50+150x18 2750x40
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 10m45s
        exp_samples:
          - {labels: '{alertname="BayesgateReportFlood"}', value: 1}
          - &held {labels: '{alertname="BayesgateReportsHeld"}', value: 1}
      - {expr: *firing, eval_time: 22m, exp_samples: [*held]}

  - name: false positives alert when they jump, and not when a large site always has as many
    interval: 1m
    input_series:
      - *up
      - {series: 'bayesgate_verdicts_total{job="bayesgate",would_be="accept"}', values: 0+1000x240}
      - series: bayesgate_corrections_total{job="bayesgate",kind="false_positive"}
        values: 0+1x180 190+10x59
      - {series: 'bayesgate_standing_corrections{job="bayesgate",kind="false_positive"}', values: 60x180 69+9x59}
    promql_expr_test:
      - {expr: *firing, eval_time: 3h, exp_samples: []}
      - expr: *firing
        eval_time: 3h20m
        exp_samples: [&jumped {labels: '{alertname="BayesgateFalsePositivesJumped"}', value: 1}]

  - name: with no history, ten false positives alert until they are revoked, and a few do not
    interval: 1m
    input_series:
      - *up
      - {series: 'bayesgate_verdicts_total{job="bayesgate",would_be="accept"}', values: 0+100x30}
      - {series: 'bayesgate_corrections_total{job="bayesgate",kind="false_positive"}', values: 0x9 3x9 15x9}
      - {series: 'bayesgate_standing_corrections{job="bayesgate",kind="false_positive"}', values: 0x9 3x9 15x4 2x4}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - {expr: *firing, eval_time: 21m, exp_samples: [*jumped]}
      - {expr: *firing, eval_time: 27m, exp_samples: []}

  - name: a new version that flags far more alerts
    interval: 1m
    input_series:
      - *up
      - &old {series: 'bayesgate_model_info{job="bayesgate",version="v2"}', values: 1x120 stale}
      - &new {series: 'bayesgate_model_info{job="bayesgate",version="v3"}', values: _x121 1x30}
      - &accepted {series: 'bayesgate_verdicts_total{job="bayesgate",would_be="accept"}', values: 0+80x120 9620+20x30}
      - &flagged {series: 'bayesgate_verdicts_total{job="bayesgate",would_be="flag"}', values: 0+20x120 2480+80x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 2h, exp_samples: []}
      - {expr: *firing, eval_time: 2h8m, exp_samples: [{labels: '{alertname="BayesgateNewModelFlagsMore"}', value: 1}]}

  - name: a wave of spam under the same version does not
    interval: 1m
    input_series: [*up, *accepted, *flagged, {series: 'bayesgate_model_info{job="bayesgate",version="v2"}', values: 1x150}]
    promql_expr_test: [{expr: *firing, eval_time: 2h20m, exp_samples: []}]

  - name: nor does a new version that flags as much as the old
    interval: 1m
    input_series:
      - *up
      - *old
      - *new
      - {series: 'bayesgate_verdicts_total{job="bayesgate",would_be="accept"}', values: 0+50x150}
      - {series: 'bayesgate_verdicts_total{job="bayesgate",would_be="flag"}', values: 0+50x150}
    promql_expr_test: [{expr: *firing, eval_time: 2h20m, exp_samples: []}]

  - name: a model that stops enforcing alerts, and one that has not begun does not
    interval: 1m
    input_series: [*up, {series: 'bayesgate_enforcing{job="bayesgate"}', values: 0x9 1x9 0x9}]
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - {expr: *firing, eval_time: 26m, exp_samples: [{labels: '{alertname="BayesgateStoppedEnforcing"}', value: 1}]}

  - name: a full disk and an absent database each raise their own alert, and a blip none
    interval: 1m
    input_series:
      - *up
      - {series: 'bayesgate_store_failing{job="bayesgate"}', values: 0 1 0 0 0 1x15}
      - {series: 'bayesgate_lag_seconds{job="bayesgate"}', values: 0 40 0x8 60+60x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m45s, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="BayesgateCannotWrite"}', value: 1}]}
      - {expr: *firing, eval_time: 14m, exp_samples: [{labels: '{alertname="BayesgateDatabaseAway"}', value: 1}]}

  - name: a node that is down alerts, and so does a job that has gone
    interval: 1m
    input_series: [{series: 'up{job="bayesgate"}', values: 1 0 1 0x4 1 stale}]
    promql_expr_test:
      - {expr: *firing, eval_time: 1m45s, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: [&down {labels: '{alertname="BayesgateDown"}', value: 1}]}
      - {expr: *firing, eval_time: 12m, exp_samples: [*down]}

  - name: lasting overload alerts, and one burst does not
    interval: 1m
    input_series:
      - *up
      - {series: 'bayesgate_shed_total{job="bayesgate"}', values: 0 5x9 10+5x10}
      - {series: 'bayesgate_unscored_total{job="bayesgate",door="spamd"}', values: 0 5x9 10+5x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 7m, exp_samples: []}
      - expr: *firing
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="BayesgateMailUnscored"}', value: 1}
          - {labels: '{alertname="BayesgateOverloaded"}', value: 1}

  - name: one message without the score token alerts
    interval: 1m
    input_series: [*up, {series: 'bayesgate_unauthorized_total{job="bayesgate",door="milter"}', values: 0x4 1x4}]
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="BayesgateGatewayUnauthorized"}', value: 1}]}

  - name: a delivery without a token alerts for an hour
    interval: 1m
    input_series: [*up, {series: 'bayesgate_tokenless_deliveries_total{job="bayesgate"}', values: 0x4 1x70}]
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="BayesgateGatewayWithoutToken"}', value: 1}]}
      - {expr: *firing, eval_time: 70m, exp_samples: []}

  - name: a login that sends spam is named, until the service no longer names it
    interval: 1m
    input_series: [*up, {series: 'bayesgate_outgoing_spam{job="bayesgate",user="carl"}', values: _x5 40x9 stale}]
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: count by (alertname, user) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="BayesgateLoginSendsSpam",user="carl"}', value: 1}]
      - {expr: *firing, eval_time: 18m, exp_samples: []}

  - name: records that keep being dropped alert, and one burst does not
    interval: 1m
    input_series:
      - *up
      - {series: 'bayesgate_deliveries_dropped_total{job="bayesgate",cause="store"}', values: 0 90x19 95+5x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 18m, exp_samples: []}
      - {expr: *firing, eval_time: 38m, exp_samples: [{labels: '{alertname="BayesgateDeliveriesDropped"}', value: 1}]}

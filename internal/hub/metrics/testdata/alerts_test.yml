rule_files: [../../../../docs/alerts.yml]
tests:
  - name: a fleet in trouble
    interval: 1m
    input_series:
      - {series: 'inflight_delegations_needing_attention{namespace="prod",cause="silent"}', values: 0 1x20}
      - {series: 'inflight_agents{namespace="prod",type="worker",state="online"}', values: 0x20}
      - {series: 'inflight_agents{namespace="prod",type="worker",state="offline"}', values: 2x20}
      - {series: 'inflight_delegations_ended_total{namespace="prod",status="completed"}', values: 0+2x20}
      - {series: 'inflight_delegations_ended_total{namespace="prod",status="timeout"}', values: 0+2x20}
      - {series: 'inflight_delegations_in_flight{namespace="prod",state="running"}', values: 90x20}
      - {series: inflight_delegations_in_flight_limit, values: 100x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="InflightDelegationStuck"}', value: 1}
          - {labels: '{alertname="InflightNoWorkers"}', value: 1}
          - {labels: '{alertname="InflightManyFailures"}', value: 1}
          - {labels: '{alertname="InflightNearInFlightLimit"}', value: 1}
  - name: notifications fail for ten minutes, and then get through
    interval: 1m
    input_series:
      - {series: inflight_notifications_failing, values: 0 1x10 0x5}
    alert_rule_test:
      - {alertname: InflightNotificationsFailing, eval_time: 5m, exp_alerts: []}
      - alertname: InflightNotificationsFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A notify rule is not getting through; the dashboard says why}
      - {alertname: InflightNotificationsFailing, eval_time: 14m, exp_alerts: []}
  - name: under Kubernetes, where the target's own namespace label displaces ours
    interval: 1m
    input_series:
      - {series: 'inflight_delegations_in_flight{namespace="tools",exported_namespace="prod",state="held"}', values: 45x20}
      - {series: 'inflight_delegations_in_flight{namespace="tools",exported_namespace="lab",state="running"}', values: 45x20}
      - {series: 'inflight_delegations_in_flight_limit{namespace="tools"}', values: 100x20}
    alert_rule_test:
      - alertname: InflightNearInFlightLimit
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: More than 80% of max_inflight_delegations is in use}
      - alertname: InflightDelegationHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: tools, exported_namespace: prod, state: held}
            exp_annotations: {summary: 45 held for a decision in prod}
  - name: cancels are not failures, and a namespace with no workers configured is not an outage
    interval: 1m
    input_series:
      - {series: 'inflight_agents{namespace="prod",type="worker",state="online"}', values: 0x20}
      - {series: 'inflight_agents{namespace="prod",type="worker",state="offline"}', values: 0x20}
      - {series: 'inflight_delegations_ended_total{namespace="prod",status="cancelled"}', values: 0+9x20}
      - {series: 'inflight_delegations_ended_total{namespace="prod",status="failed"}', values: 0+1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

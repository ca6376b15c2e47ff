# Example Prometheus rules for a hub that is scraped as the job "inflight". See reference/metrics.md.
# Under Kubernetes, "namespace" is the pod's, and Prometheus renames ours "exported_namespace". The rules take either.
groups:
  - name: inflight-hub
    rules:
      - alert: InflightHubDown
        expr: up{job="inflight"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The hub at {{ $labels.instance }} does not answer"
      - alert: InflightNoActiveHub
        expr: max by (job) (inflight_hub_active) == 0
        for: 30s
        labels: {severity: page}
        annotations:
          summary: Every hub is a standby, and agents stop when their grace ends; GET /ready says why
      - alert: InflightSweeperStalled
        expr: inflight_sweep_age_seconds > 10
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Leases and deadlines are not being enforced
      - alert: InflightNearInFlightLimit
        expr: |
          sum without (namespace, exported_namespace, state) (inflight_delegations_in_flight)
            > 0.8 * sum without (namespace) (inflight_delegations_in_flight_limit)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 80% of max_inflight_delegations is in use
      - alert: InflightConfigRefused
        expr: inflight_config_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The hub's file has an error, and the hub would not restart with it
      - alert: InflightNotificationsFailing
        expr: inflight_notifications_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A notify rule is not getting through; the dashboard says why
      - alert: InflightHistoryFailing
        expr: inflight_history_failing == 1 or increase(inflight_history_dropped_total[10m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The hub is not durable, or history has a gap; GET /ready says why

  - name: inflight-fleet
    rules:
      - alert: InflightQueueStalled
        expr: inflight_queue_oldest_age_seconds > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Work has been queued for over an hour; the dashboard says what it waits for
      - alert: InflightDelegationStuck
        expr: inflight_delegations_needing_attention{cause=~"silent|unresponsive"} > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} {{ $labels.cause }} in {{ or $labels.exported_namespace $labels.namespace }}; they are the dashboard's top rows"
      - alert: InflightDelegationHeld
        expr: inflight_delegations_in_flight{state="held"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} held for a decision in {{ or $labels.exported_namespace $labels.namespace }}"
      - alert: InflightRequestLooping
        expr: inflight_delegations_needing_attention{cause="looping"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "An agent repeats a tool call, or the same request keeps failing, in {{ or $labels.exported_namespace $labels.namespace }}"
      - alert: InflightManyFailures
        expr: |
          sum without (status) (increase(inflight_delegations_ended_total{status=~"failed|timeout|target_disconnected"}[15m])) > 5
          and
          sum without (status) (rate(inflight_delegations_ended_total{status=~"failed|timeout|target_disconnected"}[15m]))
            > 0.25 * sum without (status) (rate(inflight_delegations_ended_total[15m]))
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "More than a quarter of the work in {{ or $labels.exported_namespace $labels.namespace }} is failing"
      - alert: InflightWorkRefused
        expr: rate(inflight_delegations_refused_total{cause=~"saturated|no_target|hub_full"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Work in {{ or $labels.exported_namespace $labels.namespace }} is being refused: {{ $labels.cause }}"
      - alert: InflightNoWorkers
        expr: |
          inflight_agents{type="worker", state="online"} == 0
          and ignoring (state) inflight_agents{type="worker", state="offline"} > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "No worker of {{ or $labels.exported_namespace $labels.namespace }} is connected"
      - alert: InflightPluginsFailing
        expr: inflight_locations{state=~"failed|degraded"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} locations are {{ $labels.state }} in {{ or $labels.exported_namespace $labels.namespace }}; see inflight get plugins"
      - alert: InflightWatcherLagging
        expr: inflight_watcher_lag_seconds > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A dashboard on {{ or $labels.exported_namespace $labels.namespace }} cannot keep up"

# Each expression drops the labels of the operator's pod, so that a new leader restarts no alert.
# An alert gives way, with `unless`, to any other that tells of the same cause.
groups:
  - name: periodicjob
    rules:
      - alert: PeriodicJobFailing
        # A failed attempt does not count until its run has no attempt left.
        expr: |
          max by (namespace, periodicjob) (periodicjob_consecutive_failures) > 0
          unless max by (namespace, periodicjob) (periodicjob_paused) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The last run of {{ $labels.namespace }}/{{ $labels.periodicjob }} failed or was lost.
          description: "See why: kubectl periodicjob status -n {{ $labels.namespace }} {{ $labels.periodicjob }}"

      - alert: PeriodicJobPaused
        # Without a delay, since it takes over from PeriodicJobFailing.
        expr: max by (namespace, periodicjob) (periodicjob_paused) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.periodicjob }} has failed too often, and skips its slots."
          description: >-
            It goes on once its spec is edited or a requested run succeeds.
            See why it failed: kubectl periodicjob status -n {{ $labels.namespace }} {{ $labels.periodicjob }}

      - alert: PeriodicJobNoRecentSuccess
        # This reason hides an earlier one, such as a stuck run. So of this alert and the next, the
        # one that came first stays.
        expr: |
          max by (namespace, periodicjob) (periodicjob_unhealthy_reason{reason="NoRecentSuccess"})
          unless max by (namespace, periodicjob) (periodicjob_consecutive_failures) > 0
          unless on (namespace, periodicjob) ALERTS{alertname="PeriodicJobOverdue"}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.periodicjob }} has had no success within its expectSuccessWithin."
          description: "It may have been left suspended. See: kubectl periodicjob status -n {{ $labels.namespace }} {{ $labels.periodicjob }}"

      - alert: PeriodicJobOverdue
        # The first half takes every way of being unhealthy that no other alert does. The second is
        # for a leader that no longer updates status.
        expr: |
          (
            max by (namespace, periodicjob) (periodicjob_healthy) == 0
            unless max by (namespace, periodicjob) (periodicjob_consecutive_failures) > 0
            unless max by (namespace, periodicjob) (
              periodicjob_unhealthy_reason{reason=~"Paused|RequestsUnavailable"}
            )
            unless on (namespace, periodicjob) ALERTS{alertname="PeriodicJobNoRecentSuccess"}
          ) or (
            time() - max by (namespace, periodicjob) (periodicjob_next_run_timestamp_seconds) > 300
            unless max by (namespace, periodicjob) (periodicjob_active_runs) > 0
            unless max by (namespace, periodicjob) (periodicjob_retrying_runs) > 0
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The work of {{ $labels.namespace }}/{{ $labels.periodicjob }} is not getting done.
          description: >-
            A run is stuck or can't start, a slot was missed or is overdue, its timers can't reach the
            API server, its requests or follow-ups are failing, or its status can't be read.
            See which: kubectl periodicjob status -n {{ $labels.namespace }} {{ $labels.periodicjob }}

      - alert: PeriodicJobBacklog
        expr: |
          max by (namespace, periodicjob) (periodicjob_waiting_runs) >= 10
          unless max by (namespace, periodicjob) (periodicjob_healthy) == 0
          unless max by (namespace, periodicjob) (periodicjob_retrying_runs) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Runs of {{ $labels.namespace }}/{{ $labels.periodicjob }} are asked for faster than they end.
          description: "Ten or more have been waiting for an hour. See: kubectl periodicjob status -n {{ $labels.namespace }} {{ $labels.periodicjob }}"

      - alert: PeriodicJobNotReady
        expr: max by (namespace, periodicjob) (periodicjob_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The spec of {{ $labels.namespace }}/{{ $labels.periodicjob }} is not in effect.
          description: "See why: kubectl periodicjob status -n {{ $labels.namespace }} {{ $labels.periodicjob }}"

      - alert: PeriodicJobOperatorLeaderless
        # Looking back finds a release whose pods have all gone while other releases live on.
        expr: |
          (
            group by (namespace, job) (last_over_time(periodicjob_leader[1h]))
            unless max by (namespace, job) (periodicjob_leader) == 1
          ) or absent(last_over_time(periodicjob_leader[1h]))
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No replica of the PeriodicJob operator leads.
          description: The Operator engine starts no runs, and no status or other alert is kept up.

      - alert: PeriodicJobOperatorRequestsUnavailable
        expr: min by (namespace, job) (periodicjob_requests_available) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The PeriodicJob operator can't serve PeriodicJobRuns.
          description: >-
            Schedules go on, but requests, backfills, onSuccess and onFailure do not run. Its log says
            whether the CRD or a permission is missing.

      - alert: PeriodicJobOperatorApiErrors
        # The second half is for a list that keeps failing, which is tried only every minute or two.
        expr: |
          sum by (namespace, job) (
            rate(periodicjob_api_errors_total[5m])
            unless (
              periodicjob_api_errors_total{code=~"403|404"}
              and on (namespace, job) periodicjob_requests_available == 0
            )
          ) > 0.1
          or sum by (namespace, job) (increase(periodicjob_api_errors_total{code=~"0|429|5.."}[5m])) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests from the PeriodicJob operator to the API server keep failing.
          description: Its log names the requests. Code 404 means that the CRD is missing.

# Prometheus rules, for a scrape job named "gpulane".
groups:
  - name: gpulane
    rules:
      - alert: GpulaneDown
        expr: >-
          up{job="gpulane"} == 0 or gpulane_serving == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon is not serving.
      - alert: GpulaneRestarting
        expr: >-
          changes(gpulane_start_timestamp_seconds[30m]) > 2
        for: 0m
        labels: {severity: critical}
        annotations:
          summary: The daemon keeps starting again.
      - alert: GpulaneInternalErrors
        expr: >-
          sum by (instance) (increase(gpulane_calls_total{code="INTERNAL"}[10m])) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: Calls fail for no fault of their own.
      - alert: GpulaneOverloaded
        expr: >-
          sum by (instance) (rate(gpulane_calls_total{reason="queue-full"}[5m]))
          > 0.05 * sum by (instance) (rate(gpulane_calls_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of calls find no room.
      - alert: GpulaneQueueSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (instance, le) (rate(gpulane_stage_seconds_bucket{stage="queue"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls wait over a second for their turn.
      - alert: GpulaneCrowdedOut
        expr: >-
          sum by (instance) (rate(gpulane_calls_total{reason="out-of-memory"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Another process holds the GPU's memory.
      - alert: GpulaneStoreFull
        expr: >-
          gpulane_stored_bytes > 0.9 * gpulane_stored_limit_bytes
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Stored arrays hold nearly all that they may.
      - alert: GpulaneBadCredentials
        expr: >-
          sum by (instance) (rate(gpulane_calls_total{code="UNAUTHENTICATED"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls keep coming with no good credentials.
      - alert: GpulaneCertificateExpiring
        expr: >-
          gpulane_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The certificate ends within a week, or its files are unusable.
      - alert: GpulaneLogDropping
        expr: >-
          rate(gpulane_log_lines_dropped_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The log is not read as fast as it is written.

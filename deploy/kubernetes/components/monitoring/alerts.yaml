# docs/operations.md says what to do about each. Without the operator, `spec` is a rule file as it stands.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: whittle
  namespace: whittle
spec:
  groups:
    - name: whittle
      rules:
        - alert: WhittleDown
          expr: absent(whittle_ready_workers > 0)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica has a ready worker, or none is scraped.
        - alert: WhittleFailingCalls
          expr: >-
            sum by (namespace) (rate(whittle_calls_total{code="INTERNAL"}[15m]))
            / sum by (namespace) (rate(whittle_calls_total[15m])) > 0.05
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: "{{ $value | humanizePercentage }} of calls fail through no fault of the caller."
        - alert: WhittleRefusingCalls
          expr: >-
            sum by (namespace) (rate(whittle_calls_total{reason=~"QUEUE_FULL|SPOOL_FULL"}[15m]))
            / sum by (namespace) (rate(whittle_calls_total[15m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value | humanizePercentage }} of calls are turned away for lack of room."
        - alert: WhittleSlowQueue
          expr: histogram_quantile(0.9, sum by (namespace, le) (rate(whittle_queue_wait_seconds_bucket[15m]))) > 60
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: One job in ten waits over a minute for a worker.
        - alert: WhittleReplicaWithoutWorkers
          expr: whittle_ready_workers == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.instance }} cannot start a worker."
        - alert: WhittleDeviceLost
          expr: whittle_device_lost == 1
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.instance }} has lost its OpenCL device."
        - alert: WhittleSandboxIncomplete
          expr: whittle_sandbox_enforced == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The workers of {{ $labels.instance }} have no limit on {{ $labels.part }}."
        - alert: WhittleWorkersCrashing
          expr: sum by (namespace) (increase(whittle_worker_restarts_total{cause="crashed"}[30m])) > 3
          labels: {severity: warning}
          annotations:
            summary: More than three workers crashed in half an hour.
        - alert: WhittleJobsOverLimit
          expr: >-
            sum by (namespace, cause)
            (increase(whittle_worker_restarts_total{cause=~"memory_limit|time_limit"}[30m])) > 3
          labels: {severity: warning}
          annotations:
            summary: "More than three jobs were ended by the {{ $labels.cause }} in half an hour."
        - alert: WhittleSpoolNearlyFull
          expr: whittle_spool_bytes / whittle_spool_limit_bytes > 0.9
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The spool of {{ $labels.instance }} is {{ $value | humanizePercentage }} full."

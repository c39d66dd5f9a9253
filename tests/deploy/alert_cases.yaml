# For `promtool test rules`. Each case starts with an hour just short of the alert's condition, and then passes it.
rule_files: [alerts.yaml]
tests:
  - name: the replicas lose their workers, one after the other
    interval: 1m
    input_series:
      - {series: 'whittle_ready_workers{instance="a"}', values: 1x60 0x60}
      - {series: 'whittle_ready_workers{instance="b"}', values: 2x90 stale}
    alert_rule_test:
      - {eval_time: 63m, alertname: WhittleReplicaWithoutWorkers}
      - eval_time: 70m
        alertname: WhittleReplicaWithoutWorkers
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a cannot start a worker.}
      - {eval_time: 93m, alertname: WhittleDown}
      - eval_time: 100m
        alertname: WhittleDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica has a ready worker, or none is scraped."}

  - name: bad models are the callers' fault, and crashes are not
    interval: 1m
    input_series:
      - {series: 'whittle_calls_total{code="OK",reason="OK"}', values: 0+40x120}
      - {series: 'whittle_calls_total{code="INVALID_ARGUMENT",reason="MODEL_INVALID"}', values: 0+40x120}
      - {series: 'whittle_calls_total{code="INTERNAL",reason="WORKER_CRASHED"}', values: 0+4x60 260+20x59}
    alert_rule_test:
      - {eval_time: 60m, alertname: WhittleFailingCalls}
      - eval_time: 110m
        alertname: WhittleFailingCalls
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 20% of calls fail through no fault of the caller.}

  - name: a rollout turns calls away, and later a full queue does
    interval: 1m
    input_series:
      - {series: 'whittle_calls_total{code="OK",reason="OK"}', values: 0+40x120}
      - {series: 'whittle_calls_total{code="UNAVAILABLE",reason="DRAINING"}', values: 0+40x120}
      - {series: 'whittle_calls_total{code="UNAVAILABLE",reason="QUEUE_FULL"}', values: 0+8x60 500+20x59}
    alert_rule_test:
      - {eval_time: 60m, alertname: WhittleRefusingCalls}
      - eval_time: 110m
        alertname: WhittleRefusingCalls
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 20% of calls are turned away for lack of room.}

  - name: waits grow
    interval: 1m
    input_series:
      - {series: 'whittle_queue_wait_seconds_bucket{le="30"}', values: 0+95x60 5750+50x59}
      - {series: 'whittle_queue_wait_seconds_bucket{le="300"}', values: 0+100x120}
      - {series: 'whittle_queue_wait_seconds_bucket{le="+Inf"}', values: 0+100x120}
    alert_rule_test:
      - {eval_time: 60m, alertname: WhittleSlowQueue}
      - eval_time: 110m
        alertname: WhittleSlowQueue
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: One job in ten waits over a minute for a worker.}

  - name: cancelled calls end workers all the time, and later crashes and the memory limit do
    interval: 1m
    input_series:
      - {series: 'whittle_worker_restarts_total{cause="cancelled"}', values: 0+5x120}
      - {series: 'whittle_worker_restarts_total{cause="crashed"}', values: 0x50 2x9 3+1x59}
      - {series: 'whittle_worker_restarts_total{cause="memory_limit"}', values: 0x50 2x9 3+1x59}
    alert_rule_test:
      - {eval_time: 60m, alertname: WhittleWorkersCrashing}
      - {eval_time: 60m, alertname: WhittleJobsOverLimit}
      - eval_time: 65m
        alertname: WhittleWorkersCrashing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: More than three workers crashed in half an hour.}
      - eval_time: 65m
        alertname: WhittleJobsOverLimit
        exp_alerts:
          - exp_labels: {severity: warning, cause: memory_limit}
            exp_annotations: {summary: More than three jobs were ended by the memory_limit in half an hour.}

  - name: a spool fills
    interval: 1m
    input_series:
      - {series: 'whittle_spool_bytes{instance="a"}', values: 89x60 95x59}
      - {series: 'whittle_spool_limit_bytes{instance="a"}', values: 100x120}
    alert_rule_test:
      - {eval_time: 70m, alertname: WhittleSpoolNearlyFull}
      - eval_time: 80m
        alertname: WhittleSpoolNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The spool of a is 95% full.}

  - name: a device goes, and comes back
    interval: 1m
    input_series:
      - {series: 'whittle_device_lost{instance="a"}', values: 0x9 1x9 0x9}
    alert_rule_test:
      - {eval_time: 11m, alertname: WhittleDeviceLost}
      - eval_time: 15m
        alertname: WhittleDeviceLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a has lost its OpenCL device.}
      - {eval_time: 25m, alertname: WhittleDeviceLost}

  - name: a node has an old kernel
    interval: 1m
    input_series:
      - {series: 'whittle_sandbox_enforced{instance="a", part="files"}', values: 1x20}
      - {series: 'whittle_sandbox_enforced{instance="a", part="signals"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 2m, alertname: WhittleSandboxIncomplete}
      - eval_time: 10m
        alertname: WhittleSandboxIncomplete
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, part: signals}
            exp_annotations: {summary: The workers of a have no limit on signals.}

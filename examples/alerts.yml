# Prometheus alert rules for a server with metrics_port, scraped as the job "sidecard".
groups:
  - name: sidecard
    rules:
      - alert: SidecardServerDown
        expr: up{job="sidecard"} == 0
        for: 2m
        annotations:
          summary: "The supervisor at {{ $labels.instance }} does not answer."
      - alert: SidecardServerDegraded
        expr: sidecard_server_ready == 0
        for: 15m
        annotations:
          summary: "Not all is well; see sidecard status {{ $labels.server }}."
      - alert: SidecardReloadFailed
        expr: sidecard_server_last_reload_failed == 1
        for: 5m
        annotations:
          summary: "The file of {{ $labels.server }} is not what is in force; see sidecard status {{ $labels.server }}."
      - alert: SidecardSidecarFailed
        expr: sidecard_sidecar_state{state="failed"} == 1
        annotations:
          summary: "{{ $labels.server }} has given up on {{ $labels.sidecar }}."
      - alert: SidecardSidecarFailsToLoad
        expr: increase(sidecard_sidecar_failed_loads_total[15m]) > 0
        annotations:
          summary: "{{ $labels.sidecar }} of {{ $labels.server }} has failed to load."
      - alert: SidecardCallsRefused
        expr: increase(sidecard_sidecar_calls_refused_total[5m]) > 0
        for: 10m
        annotations:
          summary: "Callers of {{ $labels.sidecar }} of {{ $labels.server }} keep getting 503."
      - alert: SidecardSidecarRestartsOften
        expr: increase(sidecard_sidecar_restarts_total[1h]) > 3
        annotations:
          summary: "{{ $labels.sidecar }} of {{ $labels.server }} keeps restarting."
      - alert: SidecardSidecarOutOfMemory
        expr: increase(sidecard_sidecar_failures_total{reason="oom-kill"}[15m]) > 0
        annotations:
          summary: "{{ $labels.sidecar }} of {{ $labels.server }} ran out of memory."
      - alert: SidecardSidecarNearItsLimit
        expr: >
          (sidecard_sidecar_memory_anonymous_bytes + sidecard_sidecar_memory_mapped_bytes)
          / sidecard_sidecar_memory_max_bytes > 0.95
        for: 10m
        annotations:
          summary: "{{ $labels.sidecar }} of {{ $labels.server }} needs over 95% of its memory_max."

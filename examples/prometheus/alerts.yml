# Every replica reports the whole fleet, so the rules take max() across them and each alert fires once.
groups:
  - name: gpudoctor
    rules:
      - alert: GpuDoctorCoordinatorDown
        expr: absent(up{job="gpudoctor"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No coordinator answers, so every other gpudoctor alert is blind.

      - alert: GpuDoctorHostOffline
        expr: max by (host) (gpudoctor_host_status{status="offline"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} is silent. Look at its agent."

      - alert: GpuDoctorHostUnhealthy
        expr: max by (host) (gpudoctor_host_status{status="unhealthy"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} is unhealthy. Run: gpudoctor hosts show {{ $labels.host }}"

      - alert: GpuDoctorHostPaused
        expr: max by (host) (gpudoctor_host_status{status="paused"})
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} takes no jobs. Run: gpudoctor hosts show {{ $labels.host }}"

      - alert: GpuDoctorGpuSlow
        expr: max by (host) (gpudoctor_host_slow_gpus) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has a card that is slower than its model's others in the load test."

      - alert: GpuDoctorGpuVanished
        expr: max by (host) (gpudoctor_host_gpus) < max by (host) (max_over_time(gpudoctor_host_gpus[1d]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} offers fewer GPUs than it did within the last day."

      - alert: GpuDoctorJobsLost
        expr: max(increase(gpudoctor_jobs_ended_total{state="lost"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A host vanished in the middle of a job. Run: gpudoctor jobs list --state lost"

      - alert: GpuDoctorJobsUnrunnable
        expr: max(gpudoctor_jobs_unrunnable) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Jobs wait that no host can run. Run: gpudoctor jobs list --state queued"

      - alert: GpuDoctorQueueSlow
        expr: max(gpudoctor_longest_wait_seconds) > 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: A job has waited for more than an hour.

      - alert: GpuDoctorVersionDrift
        expr: max by (component) (gpudoctor_drifting_hosts) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Some hosts have another {{ $labels.component }}. Run: gpudoctor hosts drift"

# Prometheus's alert rules for semel. Add this file to `rule_files`, and scrape semel as the job
# `semel`, with the metrics key that `semel init` printed:
#
#     scrape_configs:
#       - job_name: semel
#         authorization: {credentials_file: /etc/prometheus/semel-metrics-key}
#         static_configs: [{targets: ["127.0.0.1:4747"]}]

groups:
  - name: semel
    rules:
      - alert: SemelIsDown
        expr: up{job="semel"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: semel cannot be scraped. If it is down, no agent can spend.

      - alert: SemelAnswersWithErrors
        expr: |
          sum by (instance) (rate(semel_requests_total{status=~"5.."}[5m]))
            / sum by (instance) (rate(semel_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 1% of requests get a 5xx. The log has the cause.

      # New purchases are refused below 128 MiB.
      - alert: SemelDiskIsNearlyFull
        expr: |
          semel_disk_free_bytes < 1024 ^ 3
            or predict_linear(semel_disk_free_bytes[6h], 24 * 3600) < 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The database's disk has less than 1 GiB free, or will be full within a day.

      - alert: SemelCertificateExpiresSoon
        expr: semel_certificate_expiry_timestamp_seconds - time() < 14 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: The TLS certificate expires within 14 days. Renew it, and send semel SIGHUP.

      # By default, a purchase that nobody approves lapses after a day.
      - alert: SemelApprovalWaitsLong
        expr: semel_oldest_waiting_approval_age_seconds > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: A purchase has waited for approval for more than 4 hours.

      - alert: SemelWebhooksAreBehind
        expr: semel_webhook_backlog > 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: More than 100 deliveries have waited for 30 minutes. A receiver may be down.

      - alert: SemelErasedTextRemains
        expr: semel_unwiped_erasures > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Erased text may still be in the file, since another process keeps reading it.

      # Only the nodes of a cluster have the metrics below. If one job has several clusters, give
      # each one's targets a label `cluster`.
      - alert: SemelClusterHasNoLeader
        expr: sum by (job, cluster) (semel_cluster_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node leads, so no agent can spend.

      - alert: SemelNodeHasAProblem
        expr: semel_cluster_problem > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A node cannot do its part ({{ $labels.cause }}). Its log says more."

global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: collector
    # Keeps `job` as the collector sets it: the name of the service that made the series.
    honor_labels: true
    static_configs:
      - targets: ["collector:8889"]

# Merge this into your Prometheus configuration.
global:
  # At the default of a minute for each, a flood of reports would take three to alert.
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: bayesgate
    # List every node: each counts only its own traffic, with all its workers summed.
    static_configs:
      - targets: ["127.0.0.1:8000"]
    # Needed only if BAYESGATE_SCORE_TOKEN is set.
    # authorization:
    #   credentials_file: /etc/prometheus/bayesgate-score.token

# For compose's monitoring profile. `ocrserve` is an alias of whichever service runs.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: ocrserve
    static_configs:
      - targets: ["ocrserve:8000"]

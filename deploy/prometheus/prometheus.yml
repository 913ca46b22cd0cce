global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: remem
    static_configs:
      - targets: [feed:8101, memory:8102, reasoning:8103, executor:8104, lab:8105, gateway:8106]

# Needs Docker Compose 2.24 or later, and no other file. A remem.toml in this folder applies, with the
# strategies and templates that it names. So do GEMINI_API_KEY and the REMEM_* settings in a .env.
name: remem

x-service: &service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  volumes:
    - home:/data
    # For remem.toml and strategies/. Mounted one by one, either would be made as root if it were missing.
    # `z` lets containers read it under SELinux, and does nothing elsewhere.
    - .:/project:ro,z
  # So that a path in a command reads as it does on the host.
  working_dir: /project
  # A model on this machine, such as Ollama, is at http://host.docker.internal:11434/v1.
  extra_hosts: ["host.docker.internal:host-gateway"]
  depends_on:
    - redis
  logging: &logging
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-environment: &environment
  REMEM_HOME: /data
  REMEM_CONFIG_DIR: /project
  REMEM_REPLIES: /data/replies.sqlite3
  REMEM_REDIS__URL: redis://redis:6379
  REMEM_QDRANT__URL: http://qdrant:6333
  REMEM_SERVICES__HOST: 0.0.0.0
  REMEM_SERVICES__FEED: http://feed:8101
  REMEM_SERVICES__MEMORY: http://memory:8102
  REMEM_SERVICES__REASONING: http://reasoning:8103
  REMEM_SERVICES__EXECUTOR: http://executor:8104
  REMEM_SERVICES__LAB: http://lab:8105
  REMEM_SERVICES__GATEWAY: http://gateway:8106
  REMEM_GATEWAY__HOST: 0.0.0.0
  GEMINI_API_KEY: ${GEMINI_API_KEY:-}

x-probe: &probe
  interval: 15s
  timeout: 5s
  retries: 4
  start_period: 60s

services:
  feed:
    <<: *service
    command: [serve, feed]
    environment: *environment
    healthcheck: {<<: *probe, test: [CMD, python, /probe.py, "8101"]}

  memory:
    <<: *service
    command: [serve, memory]
    environment: *environment
    depends_on: [redis, qdrant]
    healthcheck: {<<: *probe, test: [CMD, python, /probe.py, "8102"]}

  reasoning:
    <<: *service
    command: [serve, reasoning]
    environment: *environment
    healthcheck: {<<: *probe, test: [CMD, python, /probe.py, "8103"]}

  executor:
    <<: *service
    command: [serve, executor]
    environment: *environment
    healthcheck: {<<: *probe, test: [CMD, python, /probe.py, "8104"]}

  lab:
    <<: *service
    command: [serve, lab]
    environment: *environment
    healthcheck: {<<: *probe, test: [CMD, python, /probe.py, "8105"]}

  gateway:
    <<: *service
    command: [serve, gateway]
    environment: *environment
    ports: ["127.0.0.1:8000:8000"]
    healthcheck: {<<: *probe, test: [CMD, python, /probe.py, "8106"]}

  redis:
    image: redis:8.10.1-alpine
    # The bus is only transport, so nothing is kept on disk.
    command: [redis-server, --save, "", --appendonly, "no"]
    restart: unless-stopped
    logging: *logging
    volumes: ["redis:/data"]
    healthcheck: {<<: *probe, test: [CMD, redis-cli, ping]}

  qdrant:
    image: qdrant/qdrant:v1.20.2
    restart: unless-stopped
    logging: *logging
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
      QDRANT__LOG_LEVEL: WARN  # at INFO it logs every request
    volumes: ["qdrant:/qdrant/storage"]
    healthcheck:
      <<: *probe
      # The image has neither curl nor wget.
      test: [CMD, bash, -c, 'exec 3<>/dev/tcp/127.0.0.1/6333 && printf "GET /readyz HTTP/1.0\r\n\r\n" >&3 && head -1 <&3 | grep -q 200']

  prometheus:
    image: prom/prometheus:v3.14.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, --storage.tsdb.retention.time=30d]
    restart: unless-stopped
    logging: *logging
    volumes: ["./deploy/prometheus:/etc/prometheus:ro,z", "prometheus:/prometheus"]
    healthcheck: {<<: *probe, test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", "1"]}

  grafana:
    image: grafana/grafana:13.2.3
    entrypoint: [sh, /etc/remem/start.sh]
    restart: unless-stopped
    logging: *logging
    depends_on: [prometheus]
    environment:
      GF_PATHS_PROVISIONING: /etc/remem/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/remem/dashboards/trading.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./deploy/grafana:/etc/remem:ro,z", "grafana:/var/lib/grafana"]
    healthcheck: {<<: *probe, test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]}

volumes:
  home:
  redis:
  qdrant:
  prometheus:
  grafana:

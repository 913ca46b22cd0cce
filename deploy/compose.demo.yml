# The same stack on a synthetic market, with volumes of its own:
#   export COMPOSE_FILE=docker-compose.yml:deploy/compose.demo.yml
#   docker compose up
name: remem-demo

x-on-the-simulator: &on-the-simulator
  environment:
    REMEM_EXCHANGE__REST_URL: http://simulator:8100
    REMEM_EXCHANGE__STREAM_URL: ws://simulator:8100
    REMEM_EXCHANGE__ARCHIVE_URL: http://simulator:8100
    REMEM_EXCHANGE__LOCKSTEP: "true"

services:
  simulator:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    init: true
    restart: unless-stopped
    command: [simulate, --host, 0.0.0.0, --port, "8100", --speed, "600", --lockstep]
    healthcheck: {test: [CMD, python, /probe.py, "8100"], interval: 15s, start_period: 60s}
  feed: *on-the-simulator
  memory: *on-the-simulator
  reasoning: *on-the-simulator
  executor: *on-the-simulator
  lab: *on-the-simulator
  gateway: *on-the-simulator

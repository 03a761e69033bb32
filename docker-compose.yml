# Kafka, Redis, two workers and a simulated live feed. The dashboard is at http://127.0.0.1:6066/.
# docs/operations.md explains it.

x-ebbwatch: &ebbwatch
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  <<: *ebbwatch
  environment:
    EBBWATCH_BROKER: kafka:19092
    EBBWATCH_NAMESPACE: ebbwatch-demo
    EBBWATCH_REDIS: redis://redis:6379/0
    EBBWATCH_WEB_HOST: 0.0.0.0
    # Without a token the dashboard shows totals, and no subscriber.
    EBBWATCH_WEB_TOKEN: ${EBBWATCH_WEB_TOKEN:-}
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}

x-worker-health: &worker-health
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 120s

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      CLUSTER_ID: ZWJid2F0Y2gtY29tcG9zZQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "4"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: "4"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka-data:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      retries: 6
      start_period: 60s

  redis:
    image: redis:8.10-alpine
    restart: unless-stopped
    command: [redis-server, --port, "6379", --bind, 0.0.0.0, --protected-mode, "no", --dir, /data]
    # No port is published: Redis has no password here, and holds every profile.
    volumes: ["redis-data:/data"]
    healthcheck:
      test: [CMD, redis-cli, -e, -u, "redis://localhost:6379", ping]
      interval: 5s
      timeout: 5s
      retries: 6

  worker-1:
    <<: *worker
    command: [worker, --web-port, "6066", --web-url, "http://worker-1:6066"]
    ports: ["127.0.0.1:6066:6066"]
    healthcheck:
      <<: *worker-health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://localhost:6066/readyz')"]

  worker-2:
    <<: *worker
    command: [worker, --web-port, "6067", --web-url, "http://worker-2:6067"]
    ports: ["127.0.0.1:6067:6067"]
    healthcheck:
      <<: *worker-health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://localhost:6067/readyz')"]

  feed:
    <<: *ebbwatch
    command: [simulate, --broker, "kafka:19092", --namespace, ebbwatch-demo, --subscribers, "2000", --rate, "10"]
    depends_on:
      kafka: {condition: service_healthy}

  # Started by `docker compose --profile deliver up`, with both variables set.
  deliver:
    <<: *ebbwatch
    profiles: [deliver]
    command: [deliver, --broker, "kafka:19092", --namespace, ebbwatch-demo]
    environment:
      EBBWATCH_WEBHOOK_URL: ${EBBWATCH_WEBHOOK_URL:-}
      EBBWATCH_WEBHOOK_SECRET: ${EBBWATCH_WEBHOOK_SECRET:-}
    depends_on:
      worker-1: {condition: service_healthy}

volumes:
  kafka-data:
  redis-data:

# MODEL_DIR=/path/to/weights docker compose --profile ascend|ascend-a3|cuda|cpu up -d
# Add `--profile monitoring` for Prometheus and Grafana. See docs/deployment.md.
name: ocrserve

x-model-path: &model-path /model
x-data-path: &data-path /data

x-weights: &weights
  type: bind
  source: ${MODEL_DIR:-./weights}
  target: *model-path
  read_only: true
  # A mistyped path is an error, not a new empty folder.
  bind: {create_host_path: false}
x-data: &data {type: volume, source: data, target: *data-path}
# Compiled kernels, kept so that a restart is quicker than the first start.
x-cache: &cache {type: volume, source: cache, target: /home/ocrserve}
x-driver: &driver {type: bind, read_only: true, bind: {create_host_path: false}}

x-daemon: &daemon
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  logging:
    driver: json-file
    options: {max-size: 50m, max-file: "5"}

x-ocrserve: &ocrserve
  <<: *daemon
  ports: ["${OCRSERVE_HOST:-127.0.0.1}:${OCRSERVE_PORT:-8000}:8000"]
  # Any other OCRSERVE_* setting.
  env_file: [{path: .env, required: false}]
  environment:
    OCRSERVE_MODEL: *model-path
    OCRSERVE_DATA_DIR: *data-path
    OCRSERVE_HOST: 0.0.0.0
    OCRSERVE_PORT: "8000"
    # Passed on from the shell, where set.
    OCRSERVE_API_KEYS:
    OCRSERVE_API_KEY_NAMES:
    OCRSERVE_KNOWN_IMAGE:
    OCRSERVE_FUSED_OPS:
    OCRSERVE_DRAFTS:
    OCRSERVE_LINE_READER:
    OCRSERVE_WEBHOOK_URL:
    OCRSERVE_WEBHOOK_SECRET:
    OCRSERVE_DATABASE_URL:
    OCRSERVE_BLOB_URL:
    OCRSERVE_SECRET_KEY:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_ENDPOINT_URL:
    AWS_REGION:
    HF_ENDPOINT:
  volumes: [*weights, *data, *cache]
  shm_size: 2gb
  # Longer than OCRSERVE_DRAIN_TIMEOUT.
  stop_grace_period: ${STOP_GRACE_PERIOD:-150s}
  networks:
    default: {aliases: [ocrserve]}

services:
  ascend: &ascend
    <<: *ocrserve
    profiles: [ascend]
    image: ocrserve:0.1.0-ascend
    build:
      context: .
      target: ascend
      args: [ASCEND_BASE, DEBIAN_BASE, PIP_INDEX_URL, APT_MIRROR, OFFICE]
    group_add: ["${NPU_GID:-1000}"]
    devices:
      - /dev/davinci${NPU_ID:-0}
      - /dev/davinci_manager
      - /dev/devmm_svm
      - /dev/hisi_hdc
    volumes:
      - *weights
      - *data
      - *cache
      - {<<: *driver, source: &dcmi /usr/local/dcmi, target: *dcmi}
      - {<<: *driver, source: &smi /usr/local/bin/npu-smi, target: *smi}
      - {<<: *driver, source: &libs /usr/local/Ascend/driver/lib64, target: *libs}
      - {<<: *driver, source: &version /usr/local/Ascend/driver/version.info, target: *version}
      - {<<: *driver, source: &install /etc/ascend_install.info, target: *install}
      # Only work across hosts needs this tool, and not every driver has it.
      - <<: *driver
        source: ${HCCN_TOOL:-/dev/null}
        target: /usr/local/Ascend/driver/tools/hccn_tool

  # An A3 card has two dies, each with a device node.
  ascend-a3:
    <<: *ascend
    profiles: [ascend-a3]
    image: ocrserve:0.1.0-ascend-a3
    build:
      context: .
      target: ascend
      args:
        - ASCEND_BASE=${ASCEND_A3_BASE:-quay.io/ascend/vllm-ascend:v0.30.0.post2-a3}
        - DEBIAN_BASE
        - PIP_INDEX_URL
        - APT_MIRROR
        - OFFICE
    devices:
      - /dev/davinci${NPU_ID:-0}
      - /dev/davinci${SECOND_NPU_ID:-1}
      - /dev/davinci_manager
      - /dev/devmm_svm
      - /dev/hisi_hdc

  cuda:
    <<: *ocrserve
    profiles: [cuda]
    image: ocrserve:0.1.0-cuda
    build:
      context: .
      target: cuda
      args: [CUDA_BASE, DEBIAN_BASE, PIP_INDEX_URL, APT_MIRROR, OFFICE]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, device_ids: ["${GPU_ID:-0}"], capabilities: [gpu]}

  cpu:
    <<: *ocrserve
    profiles: [cpu]
    image: ocrserve:0.1.0-cpu
    build:
      context: .
      target: cpu
      args: [CPU_BASE, DEBIAN_BASE, PIP_INDEX_URL, APT_MIRROR, OFFICE]

  prometheus:
    <<: *daemon
    profiles: [monitoring]
    image: ${PROMETHEUS_IMAGE:-docker.io/prom/prometheus:v3.5.0}
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/helm/ocrserve/files/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *daemon
    profiles: [monitoring]
    image: ${GRAFANA_IMAGE:-docker.io/grafana/grafana:12.1.1}
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/ocrserve.json
    volumes:
      - ./deploy/monitoring/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/monitoring/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/helm/ocrserve/files/dashboard.json:/etc/grafana/dashboards/ocrserve.json:ro
      - grafana:/var/lib/grafana

volumes:
  data:
  cache:
  prometheus:
  grafana:

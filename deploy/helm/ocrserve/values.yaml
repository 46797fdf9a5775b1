# ascend, cuda or cpu. It picks the image's tag and the accelerator resource.
device: ascend

image:
  # Build it from the Dockerfile and push it where the cluster can pull it.
  repository: ocrserve
  # Default: APP_VERSION-DEVICE.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

accelerator:
  # Default: huawei.com/Ascend910 or nvidia.com/gpu. Huawei CCE has huawei.com/ascend-1980.
  resourceName: ""
  # Devices for each replica. An A3 card counts as two, and cannot be split.
  count: 1
  # How many of them share the engine; 0 is all. Replicas scale better than a shared engine.
  tensorParallelSize: 0

ascend:
  # The group that owns /dev/davinci* on the nodes (HwHiAiUser).
  deviceGroup: 1000
  # Mount the driver from the host, for nodes without Ascend Docker Runtime.
  mountDriver: false
  # With it, hccn_tool too. Only work across hosts needs that, and not every driver has it.
  mountHccnTool: false

# Give one source: a claim, a host path, or a download.
weights:
  # Where the folder is mounted, read-only, and so also OCRSERVE_MODEL.
  mountPath: /model
  existingClaim: ""
  hostPath: ""
  # The model's folder inside the claim or host path.
  subPath: ""
  # Into the pod's own disk, or into existingClaim, where it is kept.
  download:
    enabled: false
    # Default: the device's default model.
    model: ""
    revision: ""
    # A hub mirror.
    endpoint: ""
    token: {existingSecret: "", key: hf-token}

# Comma-separated keys. With none, the service is open.
apiKeys: {existingSecret: "", key: api-keys}

# Any setting of `ocrserve serve`, by its name in snake_case. The chart also sizes the
# pod's grace period, /tmp and the Ingress by these three.
settings:
  drain_timeout: 120
  max_upload_mb: 200
  request_timeout: 7200

jobs:
  # A PostgreSQL URL; several replicas need it. Default: SQLite on the data volume.
  databaseUrl: {existingSecret: "", key: database-url}
  # s3://bucket/prefix, or a shared folder from extraVolumes. Default: the data volume.
  blobUrl: {existingSecret: "", key: blob-url}
  # Each key of this Secret becomes a variable: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, ...
  s3Credentials: {existingSecret: ""}
  # Signs file URLs and seals PDF passwords. Default: generated, and kept in the store.
  secretKey: {existingSecret: "", key: secret-key}
  # Signs the webhooks that go to settings.webhook_url.
  webhookSecret: {existingSecret: "", key: webhook-secret}

# The data volume. The claim outlives `helm uninstall`.
persistence:
  enabled: true
  existingClaim: ""
  storageClass: ""
  # Of the existing claim too.
  accessMode: ReadWriteOnce
  size: 20Gi

replicaCount: 1

# Needs the rules of deploy/monitoring/prometheus-adapter.yaml. A target of 0 is left out.
autoscaling:
  enabled: false
  minReplicas: 1
  maxReplicas: 4
  # One replica for this many waiting pages of open requests,
  pagesQueued: 200
  # or for this many unread pages of jobs,
  jobPagesQueued: 5000
  # or for this much age of the oldest unfinished job: whichever asks for most.
  jobQueueAgeSeconds: 1800
  # A replica takes minutes to start, so ignore bursts and let go slowly.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 120
      policies: [{type: Pods, value: 2, periodSeconds: 300}]
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 300}]

# Seconds to load the model, compile and read the known image, before the pod is restarted.
startupTimeout: 1800
shmSize: 2Gi
# The most that /tmp may hold; above it, the pod is evicted. Default: the largest upload for each
# of settings.max_requests, ten more for jobs, and 8 GiB for pages and results.
tmpSize: ""
# The accelerator is added to these. The service fits its page window to a memory limit.
resources:
  requests: {cpu: "2", memory: 16Gi}

service:
  type: ClusterIP
  port: 8000
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  # Merged over the chart's own, which are for ingress-nginx.
  annotations: {}

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# The first two need the Prometheus Operator; labels are what its selectors match.
serviceMonitor: {enabled: false, interval: 15s, labels: {}}
prometheusRule: {enabled: false, labels: {}}
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

fullnameOverride: ""
serviceAccountName: ""
runtimeClassName: ""
schedulerName: ""
priorityClassName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

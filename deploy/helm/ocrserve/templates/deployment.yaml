{{- include "ocrserve.checks" . -}}
{{- $weights := .Values.weights -}}
{{- $driverPaths := include "ocrserve.driverPaths" . | fromYaml -}}
{{- $port := 8000 -}}
{{- $dataPath := "/data" -}}
{{- $probePeriod := 10 -}}
{{- /* For load balancers to drop the pod before it stops taking requests. */ -}}
{{- $unlistSeconds := 5 -}}
{{- $engineStopSeconds := 25 -}}
{{- $pullAndDownloadSeconds := 1800 -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "ocrserve.fullname" . }}
  labels: {{- include "ocrserve.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  progressDeadlineSeconds: {{ add .Values.startupTimeout $pullAndDownloadSeconds }}
  # Neither strategy needs a spare accelerator. Recreate also keeps SQLite to one process.
  strategy:
    {{- if .Values.jobs.databaseUrl.existingSecret }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "ocrserve.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "ocrserve.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "ocrserve.pod" . | nindent 6 }}
      {{- range $field := list "runtimeClassName" "schedulerName" "priorityClassName" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      terminationGracePeriodSeconds: {{ add $unlistSeconds (ceil .Values.settings.drain_timeout) $engineStopSeconds }}
      {{- if $weights.download.enabled }}
      initContainers:
        - name: download
          {{- include "ocrserve.container" . | nindent 10 }}
          args:
            - download
            {{- with $weights.download.model }}
            - {{ . | quote }}
            {{- end }}
            - --to
            - {{ $weights.mountPath | quote }}
            {{- with $weights.download.revision }}
            - --revision
            - {{ . | quote }}
            {{- end }}
          env:
            {{- include "ocrserve.noGpuEnv" . | nindent 12 }}
            {{- with $weights.download.endpoint }}
            - {name: HF_ENDPOINT, value: {{ . | quote }}}
            {{- end }}
            {{- with include "ocrserve.secretEnv" (list "HF_TOKEN" $weights.download.token) }}
            {{- . | nindent 12 }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources: {{- include "ocrserve.helperResources" . | nindent 12 }}
          volumeMounts:
            - {name: weights, mountPath: {{ $weights.mountPath | quote }}, subPath: {{ $weights.subPath | quote }}}
            - {name: home, mountPath: /home/ocrserve}
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      {{- end }}
      containers:
        - name: ocrserve
          {{- include "ocrserve.container" . | nindent 10 }}
          args: [serve]
          ports:
            - {name: http, containerPort: {{ $port }}}
          env:
            - name: OCRSERVE_MODEL
              value: {{ $weights.mountPath | quote }}
            - {name: OCRSERVE_HOST, value: 0.0.0.0}
            - {name: OCRSERVE_PORT, value: {{ $port | quote }}}
            - {name: OCRSERVE_DATA_DIR, value: {{ $dataPath }}}
            {{- if ne .Values.device "cpu" }}
            - {name: OCRSERVE_TENSOR_PARALLEL_SIZE, value: {{ .Values.accelerator.tensorParallelSize | default .Values.accelerator.count | quote }}}
            {{- end }}
            {{- range $name, $value := .Values.settings }}
            - name: OCRSERVE_{{ upper $name }}
              value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
            {{- end }}
            {{- range $name, $source := dict "API_KEYS" .Values.apiKeys "DATABASE_URL" .Values.jobs.databaseUrl "BLOB_URL" .Values.jobs.blobUrl "SECRET_KEY" .Values.jobs.secretKey "WEBHOOK_SECRET" (.Values.jobs.webhookSecret | default dict) }}
            {{- with include "ocrserve.secretEnv" (list (print "OCRSERVE_" $name) $source) }}
            {{- . | nindent 12 }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.jobs.s3Credentials.existingSecret }}
          envFrom:
            - secretRef: {name: {{ . | quote }}}
          {{- end }}
          resources: {{- include "ocrserve.resources" . | nindent 12 }}
          # On /readyz, because /healthz answers even while a load hangs.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: {{ $probePeriod }}
            timeoutSeconds: 5
            failureThreshold: {{ div .Values.startupTimeout $probePeriod }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: {{ $probePeriod }}
            timeoutSeconds: 5
            failureThreshold: 3
          # Patient: a restart costs minutes, and a dead engine ends the process by itself.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: {{ $probePeriod }}
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            preStop:
              exec: {command: [sleep, {{ $unlistSeconds | quote }}]}
          volumeMounts:
            - {name: weights, mountPath: {{ $weights.mountPath | quote }}, subPath: {{ $weights.subPath | quote }}, readOnly: true}
            - {name: data, mountPath: {{ $dataPath }}}
            - {name: home, mountPath: /home/ocrserve}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
            {{- range $name, $path := $driverPaths }}
            - {name: {{ $name }}, mountPath: {{ $path }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: weights
          {{- if $weights.existingClaim }}
          persistentVolumeClaim:
            claimName: {{ $weights.existingClaim | quote }}
            readOnly: {{ not $weights.download.enabled }}
          {{- else if $weights.hostPath }}
          hostPath: {path: {{ $weights.hostPath | quote }}, type: Directory}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: data
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (printf "%s-data" (include "ocrserve.fullname" .)) | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {sizeLimit: {{ include "ocrserve.tmpSize" . }}}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: {{ .Values.shmSize }}}}
        {{- range $name, $path := $driverPaths }}
        - {name: {{ $name }}, hostPath: {path: {{ $path }}}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}

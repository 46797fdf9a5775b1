apiVersion: v1
kind: Pod
metadata:
  name: {{ include "ocrserve.fullname" . }}-read-page
  labels:
    {{- include "ocrserve.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "ocrserve.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: read-page
      {{- include "ocrserve.container" . | nindent 6 }}
      command:
        - python3
        - -c
        - | {{- .Files.Get "files/read_page.py" | nindent 10 }}
      args: ["http://{{ include "ocrserve.fullname" . }}:{{ .Values.service.port }}"]
      env:
        {{- include "ocrserve.noGpuEnv" . | nindent 8 }}
        {{- include "ocrserve.secretEnv" (list "OCRSERVE_API_KEYS" .Values.apiKeys) | nindent 8 }}
      resources: {{- include "ocrserve.helperResources" . | nindent 8 }}

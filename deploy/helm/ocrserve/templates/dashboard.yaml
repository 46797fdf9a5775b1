{{- if .Values.grafanaDashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ocrserve.fullname" . }}-dashboard
  labels:
    {{- include "ocrserve.labels" . | nindent 4 }}
    {{- with .Values.grafanaDashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  ocrserve.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}

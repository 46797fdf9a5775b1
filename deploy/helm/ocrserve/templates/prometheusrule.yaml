{{- if .Values.prometheusRule.enabled }}
{{- $release := dict "namespace" .Release.Namespace "service" (include "ocrserve.fullname" .) }}
{{- $scope := printf `{job="ocrserve",namespace=%q,service=%q` $release.namespace $release.service }}
{{- $alerts := .Files.Get "files/alerts.yml" | replace `{job="ocrserve"` $scope | fromYaml }}
{{- /* Sums drop these labels, and alerts are routed by them. */}}
{{- range $alerts.groups }}
{{- range .rules }}
{{- $_ := merge .labels $release }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "ocrserve.fullname" . }}
  labels:
    {{- include "ocrserve.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}

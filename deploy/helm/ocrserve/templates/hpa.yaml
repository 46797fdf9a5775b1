{{- if .Values.autoscaling.enabled }}
{{- $scaling := .Values.autoscaling }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "ocrserve.fullname" . }}
  labels:
    {{- include "ocrserve.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "ocrserve.fullname" . }}
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  behavior: {{- toYaml $scaling.behavior | nindent 4 }}
  metrics:
    {{- with $scaling.pagesQueued }}
    - type: Pods
      pods:
        metric: {name: ocrserve_pages_queued}
        target: {type: AverageValue, averageValue: {{ int . | quote }}}
    {{- end }}
    {{- /* Every replica reports the whole job queue. As a Pods metric it would not fall when
    replicas are added, and the autoscaler would run to its maximum. */}}
    {{- range $metric, $target := dict "ocrserve_job_pages_queued" $scaling.jobPagesQueued "ocrserve_job_queue_age_seconds" $scaling.jobQueueAgeSeconds }}
    {{- if $target }}
    - type: External
      external:
        metric:
          name: {{ $metric }}
          selector:
            matchLabels: {service: {{ include "ocrserve.fullname" $ }}}
        target: {type: AverageValue, averageValue: {{ int $target | quote }}}
    {{- end }}
    {{- end }}
{{- end }}

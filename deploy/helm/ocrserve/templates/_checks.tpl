{{/* Refuses values that would not start, or would lose jobs. */}}
{{- define "ocrserve.checks" -}}
{{- $weights := .Values.weights -}}
{{- if not (or $weights.existingClaim $weights.hostPath $weights.download.enabled) -}}
{{- fail "No source of weights: set weights.existingClaim, weights.hostPath or weights.download.enabled=true." -}}
{{- end -}}
{{- if and $weights.hostPath (or $weights.existingClaim $weights.download.enabled) -}}
{{- fail "weights.hostPath excludes weights.existingClaim and weights.download: give one source." -}}
{{- end -}}

{{- if gt (int .Values.accelerator.tensorParallelSize) (int .Values.accelerator.count) -}}
{{- fail "accelerator.tensorParallelSize is more than accelerator.count: raise the count." -}}
{{- end -}}

{{- $scaling := .Values.autoscaling -}}
{{- $postgres := .Values.jobs.databaseUrl.existingSecret -}}
{{- if gt (int (ternary $scaling.maxReplicas .Values.replicaCount $scaling.enabled)) 1 -}}
{{- if not $postgres -}}
{{- fail "SQLite serves one replica: for more, or for autoscaling, set jobs.databaseUrl.existingSecret to a Secret with a PostgreSQL URL." -}}
{{- end -}}
{{- if and .Values.persistence.enabled (ne .Values.persistence.accessMode "ReadWriteMany") -}}
{{- fail "Replicas must share their files: set persistence.accessMode=ReadWriteMany, or set jobs.blobUrl.existingSecret and persistence.enabled=false." -}}
{{- end -}}
{{- end -}}
{{- if and $postgres (not .Values.persistence.enabled) (not .Values.jobs.blobUrl.existingSecret) -}}
{{- fail "The database would outlive the jobs' files: set jobs.blobUrl.existingSecret or persistence.enabled=true." -}}
{{- end -}}
{{- if and $scaling.enabled (not (or $scaling.pagesQueued $scaling.jobPagesQueued $scaling.jobQueueAgeSeconds)) -}}
{{- fail "Autoscaling has no target: set autoscaling.pagesQueued, jobPagesQueued or jobQueueAgeSeconds." -}}
{{- end -}}

{{- /* Settings that the chart makes itself, and the value to use for each. */ -}}
{{- $owned := dict
  "model" "weights" "revision" "weights.download.revision" "host" "service" "port" "service.port"
  "data_dir" "persistence" "tensor_parallel_size" "accelerator.tensorParallelSize" "api_keys" "apiKeys"
  "database_url" "jobs.databaseUrl" "blob_url" "jobs.blobUrl" "secret_key" "jobs.secretKey"
  "webhook_secret" "jobs.webhookSecret" -}}
{{- $given := keys .Values.settings -}}
{{- range .Values.extraEnv -}}
{{- if hasPrefix "OCRSERVE_" .name -}}
{{- $name := .name | trimPrefix "OCRSERVE_" | lower -}}
{{- if has $name $given -}}
{{- fail (printf "%s is set twice: use settings.%s, not extraEnv." .name $name) -}}
{{- end -}}
{{- $given = append $given $name -}}
{{- end -}}
{{- end -}}
{{- range $given -}}
{{- if hasKey $owned . -}}
{{- fail (printf "The chart sets OCRSERVE_%s itself: use the value %s." (upper .) (get $owned .)) -}}
{{- end -}}
{{- end -}}
{{- end -}}

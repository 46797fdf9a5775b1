{{- define "ocrserve.fullname" -}}
{{- $default := ternary .Release.Name (printf "%s-ocrserve" .Release.Name) (contains "ocrserve" .Release.Name) -}}
{{- /* Short enough to take the suffixes of the other resources. */ -}}
{{- .Values.fullnameOverride | default $default | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "ocrserve.labels" -}}
app.kubernetes.io/name: ocrserve
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* The component keeps the test pod out of the Service and the disruption budget. */}}
{{- define "ocrserve.selector" -}}
app.kubernetes.io/name: ocrserve
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: server
{{- end -}}

{{/* An env entry from a Secret, or nothing. Takes (list NAME {existingSecret, key}). */}}
{{- define "ocrserve.secretEnv" -}}
{{- $source := index . 1 -}}
{{- if $source.existingSecret -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ $source.existingSecret | quote }}, key: {{ $source.key | quote }}}
{{- end -}}
{{- end -}}

{{/* What every container has. */}}
{{- define "ocrserve.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default (printf "%s-%s" .Chart.AppVersion .Values.device) }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{/* For containers that ask for no accelerator: the CUDA image would otherwise see every GPU. */}}
{{- define "ocrserve.noGpuEnv" -}}
- {name: NVIDIA_VISIBLE_DEVICES, value: void}
{{- end -}}

{{- define "ocrserve.helperResources" -}}
requests: {cpu: 100m, memory: 256Mi}
limits: {cpu: "2", memory: 4Gi}
{{- end -}}

{{/* What every pod has. */}}
{{- define "ocrserve.pod" -}}
{{- $security := deepCopy .Values.podSecurityContext -}}
{{- if eq .Values.device "ascend" -}}
{{- $_ := set $security "supplementalGroups" (append ($security.supplementalGroups | default list) (int .Values.ascend.deviceGroup)) -}}
{{- end -}}
# A Service named ocrserve would otherwise set OCRSERVE_PORT to a tcp:// URL.
enableServiceLinks: false
automountServiceAccountToken: false
securityContext: {{- toYaml $security | nindent 2 }}
{{- range $field := list "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "ocrserve.resources" -}}
{{- $resources := deepCopy (.Values.resources | default dict) -}}
{{- $name := .Values.accelerator.resourceName | default (get (dict "ascend" "huawei.com/Ascend910" "cuda" "nvidia.com/gpu") .Values.device) -}}
{{- if ne .Values.device "cpu" -}}
{{- $count := dict $name (int .Values.accelerator.count) -}}
{{- $resources = mergeOverwrite $resources (dict "requests" $count "limits" $count) -}}
{{- end -}}
{{- toYaml $resources -}}
{{- end -}}

{{/* Host paths of Ascend's driver, by volume name; empty unless they are to be mounted. */}}
{{- define "ocrserve.driverPaths" -}}
{{- if and (eq .Values.device "ascend") .Values.ascend.mountDriver -}}
ascend-dcmi: /usr/local/dcmi
ascend-npu-smi: /usr/local/bin/npu-smi
ascend-lib64: /usr/local/Ascend/driver/lib64
ascend-version: /usr/local/Ascend/driver/version.info
{{- if .Values.ascend.mountHccnTool }}
ascend-hccn-tool: /usr/local/Ascend/driver/tools/hccn_tool
{{- end }}
ascend-install-info: /etc/ascend_install.info
{{- end -}}
{{- end -}}

{{- define "ocrserve.tmpSize" -}}
{{- $requests := .Values.settings.max_requests | default 64 -}}
{{- $jobCopies := 10 -}}
{{- $pagesAndResultsMi := 8192 -}}
{{- $uploadsMi := mul (add $requests $jobCopies) .Values.settings.max_upload_mb -}}
{{- .Values.tmpSize | default (printf "%dMi" (add $uploadsMi $pagesAndResultsMi)) -}}
{{- end -}}

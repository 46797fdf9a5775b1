{{- if .Values.ingress.enabled }}
{{- $timeout := ceil .Values.settings.request_timeout | int | toString }}
{{- /* Half as much again, for a file as base64 with escaped line breaks in JSON.
Unbuffered, so that streams flow. */}}
{{- $nginx := dict
  "nginx.ingress.kubernetes.io/proxy-body-size" (printf "%dm" (add1 (div (mul 3 .Values.settings.max_upload_mb) 2)))
  "nginx.ingress.kubernetes.io/proxy-read-timeout" $timeout
  "nginx.ingress.kubernetes.io/proxy-send-timeout" $timeout
  "nginx.ingress.kubernetes.io/proxy-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-request-buffering" "off" }}
{{- $host := required "Set ingress.host to the name that clients will use." .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "ocrserve.fullname" . }}
  labels:
    {{- include "ocrserve.labels" . | nindent 4 }}
  annotations: {{- mergeOverwrite $nginx .Values.ingress.annotations | toYaml | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ $host | quote }}], secretName: {{ . | quote }}}
  {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "ocrserve.fullname" . }}
                port: {name: http}
{{- end }}

apiVersion: 1
providers:
  - name: ocrserve
    type: file
    options: {path: /etc/grafana/dashboards}

# Read by compose's Prometheus and by the chart's PrometheusRule. Every selector starts with
# the job label, where the chart adds its release's namespace and service.
groups:
  - name: ocrserve
    rules:
      - alert: OcrserveDown
        expr: absent(ocrserve_ready{job="ocrserve"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is ready.
          description: Documents are refused. The last log lines of a replica give the reason.

      - alert: OcrserveEngineDown
        expr: up{job="ocrserve"} == 0 or ocrserve_ready{job="ocrserve"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not been ready for 15 minutes."
          description: Its engine is dead, stalled or still loading. Read its log.

      - alert: OcrserveRestarting
        expr: changes(process_start_time_seconds{job="ocrserve"}[1h]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} restarted {{ $value }} times in an hour."
          description: The process exits when its engine dies. Look for a lack of memory.

      - alert: OcrserveSaturated
        expr: sum(ocrserve_pages_queued{job="ocrserve"}) > sum(ocrserve_page_window{job="ocrserve"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More pages wait than the engines hold.
          description: Add replicas, or send long documents as jobs.

      - alert: OcrserveRefusing
        expr: sum by (code) (rate(ocrserve_rejections_total{job="ocrserve",code=~"overloaded|storage_full|timeout"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests keep ending in {{ $labels.code }}.
          description: Add replicas; for storage_full, free or enlarge the data volume.

      - alert: OcrserveFlaggedPages
        expr: |
          sum(increase(ocrserve_pages_total{job="ocrserve",status=~"partial|failed"}[30m]))
            / (sum(increase(ocrserve_pages_total{job="ocrserve"}[30m])) >= 50) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of pages are partial or failed."
          description: The dashboard's warnings by code tell bad input from a bad engine.

      - alert: OcrserveKernelFallback
        expr: ocrserve_kernel_fallback{job="ocrserve"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.op }} runs on a fallback kernel on {{ $labels.instance }}."
          description: Pages are read more slowly. /info and `ocrserve doctor` give the reason.

      - alert: OcrserveLineReaderFallback
        expr: ocrserve_line_reader_fallback{job="ocrserve"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The line reader runs on the CPU of {{ $labels.instance }}, not on its device.
          description: Scans are read more slowly. /info gives the reason.

      - alert: OcrserveDraftsFallback
        expr: ocrserve_drafts_fallback{job="ocrserve"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Drafts failed their check on {{ $labels.instance }}, and are off.
          description: Pages are read more slowly. /info gives the reason.

      - alert: OcrserveWebhooksAbandoned
        expr: sum(increase(ocrserve_webhooks_total{job="ocrserve",outcome="abandoned"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A webhook was given up after its last retry.
          description: Its job's result is still there. Check the receiver at OCRSERVE_WEBHOOK_URL.

      - alert: OcrserveJobStoreDown
        expr: ocrserve_job_store_up{job="ocrserve"} == 0 and ocrserve_ready{job="ocrserve"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the jobs' database or blob store."
          description: Jobs are refused and paused; /ocr still works.

      - alert: OcrserveJobsLate
        expr: max(ocrserve_job_queue_age_seconds{job="ocrserve"}) > 2 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A job has been unfinished for {{ $value | humanizeDuration }}.
          description: Jobs yield to /ocr requests. Add replicas.

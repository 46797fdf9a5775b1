# For `promtool test rules`. Each alert fires on its fault, and not on what is near it.
rule_files: [../../deploy/helm/ocrserve/files/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy, busy service
    interval: 1m
    input_series:
      - {series: 'up{job="ocrserve",instance="a"}', values: 1x90}
      - {series: 'up{job="other",instance="b"}', values: 0x90}
      - {series: 'ocrserve_ready{job="ocrserve",instance="a"}', values: 0x3 1x86}
      - {series: 'process_start_time_seconds{job="ocrserve",instance="a"}', values: 5x90}
      - {series: 'ocrserve_page_window{job="ocrserve",instance="a"}', values: 256x90}
      - {series: 'ocrserve_pages_queued{job="ocrserve",instance="a"}', values: 0x50 2000x10 0x28}
      - {series: 'ocrserve_pages_total{job="ocrserve",status="ok"}', values: 0+70x90}
      - {series: 'ocrserve_pages_total{job="ocrserve",status="blank"}', values: 0+26x90}
      - {series: 'ocrserve_pages_total{job="ocrserve",status="partial"}', values: 0+4x90}
      - {series: 'ocrserve_rejections_total{job="ocrserve",code="empty_file"}', values: 0+9x90}
      - {series: 'ocrserve_rejections_total{job="ocrserve",code="overloaded"}', values: 0x54 9x35}
      - {series: 'ocrserve_kernel_fallback{job="ocrserve",instance="a",op="sam"}', values: 0x90}
      - {series: 'ocrserve_job_store_up{job="ocrserve",instance="a"}', values: 1x90}
      - {series: 'ocrserve_job_queue_age_seconds{job="ocrserve",instance="a"}', values: 5000x90}
      - {series: 'ocrserve_job_queue_age_seconds{job="ocrserve",instance="b"}', values: 5000x90}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: the only replica dies
    interval: 1m
    input_series:
      - {series: 'up{job="ocrserve",instance="a"}', values: 1x4 0x30}
      - {series: 'ocrserve_ready{job="ocrserve",instance="a"}', values: 1x4 stale}
    promql_expr_test:
      - expr: &firing sum by (alertname, instance, code, op) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="OcrserveDown"}', value: 1}
          - {labels: '{alertname="OcrserveEngineDown",instance="a"}', value: 1}

  - name: one replica of two keeps restarting
    interval: 1m
    input_series:
      - {series: 'ocrserve_ready{job="ocrserve",instance="a"}', values: 1x30}
      - {series: 'ocrserve_ready{job="ocrserve",instance="b"}', values: 0x30}
      - {series: 'ocrserve_job_store_up{job="ocrserve",instance="b"}', values: 0x30}
      - {series: 'process_start_time_seconds{job="ocrserve",instance="b"}', values: 1x4 2x4 3x4 4x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="OcrserveEngineDown",instance="b"}', value: 1}
          - {labels: '{alertname="OcrserveRestarting",instance="b"}', value: 1}

  - name: too much work, and no database
    interval: 1m
    input_series:
      - &ready {series: 'ocrserve_ready{job="ocrserve",instance="a"}', values: 1x60}
      - {series: 'ocrserve_page_window{job="ocrserve",instance="a"}', values: 256x30}
      - {series: 'ocrserve_pages_queued{job="ocrserve",instance="a"}', values: 900x30}
      - {series: 'ocrserve_rejections_total{job="ocrserve",code="overloaded"}', values: 0+3x30}
      - {series: 'ocrserve_job_queue_age_seconds{job="ocrserve",instance="a"}', values: 7300+60x30}
      - {series: 'ocrserve_job_store_up{job="ocrserve",instance="a"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="OcrserveSaturated"}', value: 1}
          - {labels: '{alertname="OcrserveRefusing",code="overloaded"}', value: 1}
          - {labels: '{alertname="OcrserveJobsLate"}', value: 1}
          - {labels: '{alertname="OcrserveJobStoreDown",instance="a"}', value: 1}

  - name: quality slips
    interval: 1m
    input_series:
      - *ready
      - {series: 'ocrserve_pages_total{job="ocrserve",status="ok"}', values: 0+92x60}
      - {series: 'ocrserve_pages_total{job="ocrserve",status="partial"}', values: 0+4x60}
      - {series: 'ocrserve_pages_total{job="ocrserve",status="failed"}', values: 0+4x60}
      - {series: 'ocrserve_kernel_fallback{job="ocrserve",instance="a",op="sam"}', values: 1x60}
    alert_rule_test:
      - alertname: OcrserveFlaggedPages
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 8% of pages are partial or failed.
              description: The dashboard's warnings by code tell bad input from a bad engine.
    promql_expr_test:
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="OcrserveFlaggedPages"}', value: 1}
          - {labels: '{alertname="OcrserveKernelFallback",instance="a",op="sam"}', value: 1}

  - name: a few bad pages on an idle service
    interval: 1m
    input_series:
      - *ready
      - {series: 'ocrserve_pages_total{job="ocrserve",status="failed"}', values: 0+1x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 45m, exp_samples: []}

  - name: slower paths, and a webhook that nobody takes
    interval: 1m
    input_series:
      - *ready
      - {series: 'ocrserve_line_reader_fallback{job="ocrserve",instance="a"}', values: 1x60}
      - {series: 'ocrserve_line_reader_fallback{job="ocrserve",instance="b"}', values: 0x60}
      - {series: 'ocrserve_drafts_fallback{job="ocrserve",instance="a"}', values: 0x60}
      - {series: 'ocrserve_drafts_fallback{job="ocrserve",instance="b"}', values: 1x60}
      - {series: 'ocrserve_webhooks_total{job="ocrserve",outcome="retried"}', values: 0+1x60}
      - {series: 'ocrserve_webhooks_total{job="ocrserve",outcome="abandoned"}', values: 0x30 1x29}
    promql_expr_test:
      - expr: ALERTS{alertname="OcrserveWebhooksAbandoned"}
        eval_time: 25m
        exp_samples: []
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="OcrserveLineReaderFallback",instance="a"}', value: 1}
          - {labels: '{alertname="OcrserveDraftsFallback",instance="b"}', value: 1}
          - {labels: '{alertname="OcrserveWebhooksAbandoned"}', value: 1}

# Values for the prometheus-adapter chart: they serve the metrics of ocrserve's autoscaler.
rules:
  custom:
    - seriesQuery: ocrserve_pages_queued{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      metricsQuery: sum by (<<.GroupBy>>) (avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m]))
  external:
    # Every replica reports the whole job queue, so take one report and not their sum.
    - seriesQuery: '{__name__=~"ocrserve_job_pages_queued|ocrserve_job_queue_age_seconds",namespace!=""}'
      resources:
        overrides:
          namespace: {resource: namespace}
      metricsQuery: max(<<.Series>>{<<.LabelMatchers>>})

"""Prometheus metrics. Every label takes its values from a fixed set, never from a request."""

from prometheus_client import Counter, Gauge, Histogram

from ocrserve.document import PageStatus

SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)

REQUESTS = Counter("ocrserve_requests_total", "HTTP requests.", ["route", "method", "status"])
REQUEST_SECONDS = Histogram(
    "ocrserve_request_seconds", "Time to the end of the reply.", ["route"], buckets=SECONDS
)
KEY_REQUESTS = Counter(
    "ocrserve_key_requests_total", "Requests with a valid key, by its name.", ["key", "status"]
)
KEY_PAGES = Counter("ocrserve_key_pages_total", "Pages read, by the key's name.", ["key"])
REJECTIONS = Counter("ocrserve_rejections_total", "Error replies, by code.", ["code"])
PAGES = Counter("ocrserve_pages_total", "Pages finished; blank ones have that status.", ["status"])
WARNINGS = Counter("ocrserve_page_warnings_total", "Warnings on pages.", ["code"])
RETRIES = Counter("ocrserve_retries_total", "Further readings of a page, by cause.", ["reason"])
LOOPS = Counter("ocrserve_loops_total", "Readings in which the model looped.")
ROTATIONS = Counter("ocrserve_rotations_total", "Pages turned upright.", ["degrees"])
TOKENS = Counter("ocrserve_tokens_total", "Tokens, retries included.", ["kind"])
STAGE_SECONDS = Histogram(
    "ocrserve_stage_seconds", "Time in each stage of the pipeline.", ["stage"], buckets=SECONDS
)
PAGES_QUEUED = Gauge("ocrserve_pages_queued", "Pages of open requests that wait for the window.")
PAGES_RUNNING = Gauge("ocrserve_pages_running", "Pages in the window.")
PAGE_WINDOW = Gauge("ocrserve_page_window", "Pages that the window holds.")
READY = Gauge("ocrserve_ready", "1 while /readyz answers 200.")
KERNEL_ACTIVE = Gauge(
    "ocrserve_kernel_active", "1 for the back end that serves each op.", ["op", "backend"]
)
KERNEL_FALLBACK = Gauge(
    "ocrserve_kernel_fallback", "1 if an op's preferred back end failed its check.", ["op"]
)
VERIFIED = Counter("ocrserve_pages_verified_total", "Pages with text, by witness.", ["witness"])
DOUBTS = Counter("ocrserve_doubts_total", "Places where the model and the witness differ.")
LINE_READER_ACTIVE = Gauge(
    "ocrserve_line_reader_active", "1 for the device that runs the line reader.", ["device"]
)
LINE_READER_FALLBACK = Gauge(
    "ocrserve_line_reader_fallback", "1 if the line reader fell back from its device to the CPU."
)
DRAFT_TOKENS = Counter("ocrserve_draft_tokens_total", "Drafted tokens, by outcome.", ["outcome"])
DRAFTS_ACTIVE = Gauge("ocrserve_drafts_active", "1 while speculative decoding is on.")
DRAFTS_FALLBACK = Gauge("ocrserve_drafts_fallback", "1 if drafts failed their start-up check.")
WORKER_RESTARTS = Counter("ocrserve_rasteriser_restarts_total", "Rasteriser processes replaced.")

JOBS_FINISHED = Counter("ocrserve_jobs_total", "Jobs ended on this replica.", ["status"])
JOB_PAGES_QUEUED = Gauge("ocrserve_job_pages_queued", "Unread job pages, over all replicas.")
JOB_QUEUE_AGE = Gauge("ocrserve_job_queue_age_seconds", "Age of the oldest unfinished job.")
JOB_STORE_UP = Gauge("ocrserve_job_store_up", "1 while the jobs' database and blob store answer.")
WEBHOOKS = Counter("ocrserve_webhooks_total", "Webhook deliveries, by outcome.", ["outcome"])

# A series that starts at zero lets rate() see its first event.
for _status in PageStatus:
    PAGES.labels(_status.value)
for _kind in ("prompt", "output"):
    TOKENS.labels(_kind)
for _outcome in ("accepted", "rejected"):
    DRAFT_TOKENS.labels(_outcome)
for _outcome in ("delivered", "retried", "abandoned"):
    WEBHOOKS.labels(_outcome)
for _witness in ("text_layer", "line_reader", "none"):
    VERIFIED.labels(_witness)
for _degrees in ("90", "180", "270"):
    ROTATIONS.labels(_degrees)

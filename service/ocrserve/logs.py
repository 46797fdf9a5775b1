"""Log lines, as JSON or text. No document text, file name, password or key goes into them."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

# At INFO these log whole URLs, and at DEBUG pieces of uploads.
_INDISCREET = ("httpx", "httpcore", "python_multipart", "PIL", "botocore", "urllib3")
# Libraries' warnings about what ocrserve chose, or about what it never uses. They become DEBUG.
_UNACTIONABLE = (
    "VLLM_ENABLE_V1_MULTIPROCESSING is set to False",
    "`triton.backends` could not be imported",
    "Model Runner V2 requires Triton",
    "No CUDA runtime is found",
    "Enforce eager set",
    "Inductor compilation was disabled",
    "Failed to import the DeepSelect extension",
    "does not support mm_device_do_normalize",
    "Reset SSM cache type",
    "CPU backend doesn't allow to use `torch.set_num_threads`",
    "is not found in LD_PRELOAD",
    "pad_token_id must be `None` or an integer within the vocabulary",
    "parameter=disable_cascade_attn",
    "The kv-cache-dtype 'fp8' already exists",
    "cudagraph_capture_sizes and max_cudagraph_capture_size are deprecated",
    "compiler fusion passes in vLLM Ascend are deprecated",
)
# Each would add a handler with a format of its own.
_SELF_CONFIGURING = ("torch", "transformers", "huggingface_hub")
_CLEAR_LINE = "\x1b[K"


def _fields(record: logging.LogRecord) -> dict[str, object]:
    """What the caller passed as `extra={"fields": {...}}`, and the request's id."""
    current = request_id.get()
    return {**({"request_id": current} if current else {}), **getattr(record, "fields", {})}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")

    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _fields(record).items())
        return super().formatMessage(record) + fields


def show_status(text: str) -> None:
    """On a terminal, a line that the next status or log line replaces."""
    if sys.stderr.isatty():
        print(_CLEAR_LINE, text, sep="", end="\r", file=sys.stderr, flush=True)


def _is_unactionable(message: str) -> bool:
    return any(part in message for part in _UNACTIONABLE)


class _Handler(logging.StreamHandler):
    """It holds the level itself, since vllm-ascend resets those of loggers and handlers."""

    def __init__(self, level: str) -> None:
        super().__init__()
        self._least = logging.getLevelNamesMapping()[level]

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING and _is_unactionable(record.getMessage()):
            record.levelno, record.levelname = logging.DEBUG, "DEBUG"
        return record.levelno >= self._least

    def format(self, record: logging.LogRecord) -> str:
        return (_CLEAR_LINE if self.stream.isatty() else "") + super().format(record)


def configure(log_format: str, level: str) -> None:
    as_text = log_format == "text" or (log_format == "auto" and sys.stderr.isatty())
    handler = _Handler(level.upper())
    handler.setFormatter(TextFormatter() if as_text else JsonFormatter())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in _INDISCREET:
        logging.getLogger(name).setLevel(logging.WARNING)
    for name in (*_SELF_CONFIGURING, "vllm_ascend"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
    # vllm-ascend sees that it has a handler and adds only its log file. The others do not look.
    for name in _SELF_CONFIGURING:
        vars(logging.getLogger(name))["addHandler"] = lambda _: None
        logging.getLogger(name).setLevel(logging.WARNING)

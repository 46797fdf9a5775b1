"""Every setting, once: each field is a flag of `ocrserve serve` and an `OCRSERVE_*` variable."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

ENV_PREFIX = "OCRSERVE_"
MEGABYTE = 1024 * 1024

Device = Literal["ascend", "cuda", "cpu"]


def _positive(default: float | None, description: str) -> Any:
    return Field(default, gt=0, description=description)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True)

    # Server
    host: str = Field("127.0.0.1", description="Address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="Port to listen on.")
    api_keys: Annotated[tuple[SecretStr, ...], NoDecode] = Field(
        (), description="Comma-separated keys; with none, the service is open."
    )
    api_key_names: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="A name for each key, in the keys' order, for logs and metrics."
    )
    log_format: Literal["auto", "json", "text"] = Field(
        "auto", description="How logs are written; auto is text on a terminal, else JSON."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="Least severe level that is logged."
    )

    # Model and engine
    model: str | None = Field(
        None,
        description="Hub name or folder. Default: DeepSeek-OCR-2, or granite-docling on a CPU.",
    )
    revision: str | None = Field(None, description="Hub revision of the model.")
    extension: bool = Field(True, description="Run the model through our vLLM plugin.")
    stand_in: bool = Field(
        False, description="The weights are a stand-in: be ready without reading the known image."
    )
    known_image: bool = Field(
        True, description="Be ready only once the model has read a known image correctly."
    )
    fused_ops: bool = Field(
        True, description="Use the device's fused operators in our encoder; off runs plain ones."
    )
    drafts: bool | None = Field(
        None, description="Speculative decoding from the witness. Default: on where it is faster."
    )
    line_reader: Literal["auto", "ascend", "cuda", "cpu", "off"] = Field(
        "auto", description="Where the line reader runs; auto is the model's device."
    )
    tensor_parallel_size: int = _positive(1, "Devices that share one engine.")
    engine_args: dict[str, Any] = Field(
        default_factory=dict, description="Other vLLM engine arguments, as a JSON object."
    )
    render_side: int | None = Field(
        None, ge=256, description="Longest side of a rendered page. Default: the model's own."
    )
    max_output_tokens: int | None = _positive(
        None, "Most tokens in one reading of a page. Default: what the context holds."
    )
    max_retries: int = Field(2, ge=0, description="Further readings of a page that went wrong.")
    benchmark_tokens: int | None = _positive(
        None, "For benchmarks: write exactly this many tokens a page, judge, and never retry."
    )

    # Limits
    max_upload_mb: int = _positive(200, "Largest upload, in MiB.")
    max_pages: int = _positive(2000, "Most pages read from one document.")
    max_megapixels: int = _positive(200, "Largest image or frame.")
    max_requests: int = _positive(64, "Documents admitted at once; more get a 429.")
    page_window: int | None = _positive(
        None, "Pages in the engine at once. Default: tuned for the device."
    )
    ingest_workers: int | None = _positive(
        None, "Rasteriser processes. Default: by the CPUs available."
    )
    spool_dir: Path | None = Field(
        None, description="Where uploads wait while they are read. Default: the temporary folder."
    )

    # Office files
    office: bool = Field(False, description="Convert Office files with LibreOffice.")
    office_memory_mb: int = _positive(2048, "Most memory for converting one Office file, in MiB.")
    office_timeout: float = _positive(120, "Longest conversion of one Office file, in seconds.")

    # Deadlines, in seconds
    client_timeout: float = _positive(60, "Longest silence of an uploader or a reader.")
    upload_timeout: float = _positive(900, "Longest upload.")
    raster_timeout: float = _positive(120, "Longest rasterising of one page.")
    page_timeout: float = _positive(1800, "Longest reading of one page, retries included.")
    request_timeout: float = _positive(7200, "Longest request, once uploaded.")
    stall_timeout: float | None = _positive(
        None, "A busy engine silent for this long is dead. Default: 120, or 1800 on a CPU."
    )
    drain_timeout: float = _positive(120, "How long SIGTERM waits for requests in flight.")

    # Stored files and jobs
    data_dir: Path = Field(Path("ocrserve-data"), description="Jobs' database and files.")
    database_url: SecretStr | None = Field(
        None, description="PostgreSQL URL, for many replicas. Default: SQLite in the data folder."
    )
    blob_url: str | None = Field(
        None, description="Shared folder or s3://bucket/prefix. Default: in the data folder."
    )
    secret_key: SecretStr | None = Field(
        None,
        description="Signs file URLs and seals PDF passwords. Default: generated, in the store.",
    )
    retention_days: float = _positive(7, "How long jobs and uploaded files are kept.")
    max_queued_pages: int = _positive(100_000, "Unread job pages above which jobs get a 429.")
    min_free_mb: int = Field(512, ge=0, description="Disk space that stored uploads leave free.")
    job_page_attempts: int = _positive(3, "Engine crashes after which a job's page is failed.")
    takeover_timeout: float = _positive(30, "Silence after which a replica's work is taken over.")
    webhook_url: str | None = Field(None, description="Gets a signed POST when a job ends.")
    webhook_secret: SecretStr | None = Field(
        None, description="Signs webhooks: `whsec_` and a key in base64."
    )

    @field_validator("api_keys", mode="before")
    @classmethod
    def _split_keys(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        keys = value.replace(",", " ").split()
        if value and not keys:
            raise ValueError("holds no key; unset it for an open service")
        return keys

    @field_validator("api_key_names", mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("api_key_names")
    @classmethod
    def _check_names(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        keys = [key.get_secret_value() for key in info.data.get("api_keys", ())]
        if names and len(names) != len(keys):
            raise ValueError(f"give one name for each of the {len(keys)} keys, in their order")
        if set(names) & set(keys):
            raise ValueError("names are shown in logs and metrics, so none may be a key")
        return names

    @property
    def max_upload_bytes(self) -> int:
        return self.max_upload_mb * MEGABYTE

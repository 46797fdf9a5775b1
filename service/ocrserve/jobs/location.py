"""Where the database is, and its faults. Apart from database.py, which is slow to import."""

from pathlib import Path
from urllib.parse import urlsplit

from ocrserve.errors import StartupError, StorageUnavailable
from ocrserve.settings import Settings

POSTGRES_SCHEMES = ("postgres", "postgresql", "postgresql+psycopg")


def sqlite_path(settings: Settings) -> Path:
    return settings.data_dir.expanduser().absolute() / "jobs.sqlite"


def postgres_url(settings: Settings) -> str | None:
    if settings.database_url is None:
        return None
    url = settings.database_url.get_secret_value().strip()
    scheme, separator, rest = url.partition("://")
    try:
        valid = separator and scheme in POSTGRES_SCHEMES and urlsplit(url).port != 0
    except ValueError:
        valid = False
    if not valid:  # The message leaves the URL out, since it holds a password.
        raise StartupError(
            "Write OCRSERVE_DATABASE_URL as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with the password percent-encoded, or unset it to use SQLite."
        )
    return f"postgresql+psycopg://{rest}"


def database_unavailable() -> StorageUnavailable:
    return StorageUnavailable(
        "The database of jobs cannot be used; the service's log says why. Try again later, or "
        "check OCRSERVE_DATABASE_URL and OCRSERVE_DATA_DIR. POST /ocr needs neither."
    )


def reason_of(error: BaseException) -> str:
    """One line for the log, without the statement."""
    return str(getattr(error, "orig", None) or error).partition("\n")[0] or type(error).__name__

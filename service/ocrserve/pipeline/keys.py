"""The operator's API keys: which owner a key stands for, and the name that is safe to show."""

import hashlib
import hmac

from ocrserve.settings import Settings

ANONYMOUS = "anonymous"
"""The one owner of a service without keys."""
RETIRED = "retired"
"""The name for stored work whose key is no longer configured."""


def _owner(key: bytes) -> str:
    # Jobs and files are stored under this digest, so it must never change.
    return hashlib.sha256(b"ocrserve owner " + key).hexdigest()


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._keys = [key.get_secret_value().encode() for key in settings.api_keys]
        names = settings.api_key_names or [f"key-{n + 1}" for n in range(len(self._keys))]
        self._names = dict(zip(map(_owner, self._keys), names, strict=True))
        self._names[ANONYMOUS] = ANONYMOUS

    def owner(self, offered: list[bytes]) -> str | None:
        """The owner of the first valid key among those offered, or None if none is valid."""
        if not self._keys:
            return ANONYMOUS
        valid = (key for one in offered for key in self._keys if hmac.compare_digest(key, one))
        return next(map(_owner, valid), None)

    def name(self, owner: str) -> str:
        """For logs and metric labels: always one of a fixed set."""
        return self._names.get(owner, RETIRED)

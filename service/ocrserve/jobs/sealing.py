"""Keeps a PDF's password unreadable in the database, under the replicas' secret."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken

from ocrserve.errors import PasswordRequired

_PURPOSE = b"ocrserve job password"


def _cipher(secret: bytes) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hmac.digest(secret, _PURPOSE, "sha256")))


def seal(secret: bytes, password: str) -> str:
    return _cipher(secret).encrypt(password.encode(errors="replace")).decode()


def unseal(secret: bytes, sealed: str) -> str:
    try:
        return _cipher(secret).decrypt(sealed).decode()
    except InvalidToken:
        raise PasswordRequired(
            "The PDF's password was sealed under another OCRSERVE_SECRET_KEY. "
            "Give every replica the same key, and submit the document again."
        ) from None

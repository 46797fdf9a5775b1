"""Decodes the data URI in a JSON body as it arrives, so that the document is never in memory."""

import binascii
import json
import re
import uuid
from collections.abc import AsyncIterator

from starlette.concurrency import run_in_threadpool

from ocrserve.errors import FileTooLarge, InvalidOption
from ocrserve.settings import MEGABYTE

MAX_REST_BYTES = MEGABYTE
"""Of the body without its data URI."""
GROWTH = 1.5
"""Base64 adds a third, and line breaks and JSON's escapes add a little more."""
BATCH_BYTES = MEGABYTE

HEAD = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
# A quote inside a JSON string is escaped, so this can match only at a real key.
_OPENING = re.compile(rb'url"\s{0,99}:\s{0,99}"data:[^",]{0,200};base64,', re.IGNORECASE)
_LONGEST_OPENING = 512
_LONGEST_ESCAPE = len(r"\u002B")
_QUANTUM = 4
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_INVALID = (
    "Invalid option 'document': the data URI is not valid base64. "
    "Write it as data:application/pdf;base64, and then the encoded file."
)


class Base64Decoder:
    """Takes the inside of a JSON string in pieces that are cut anywhere."""

    def __init__(self) -> None:
        self._escaped = self._digits = b""

    def decode(self, piece: bytes, last: bool) -> bytes:
        try:
            digits = self._digits + self._unescaped(piece, last).translate(_URL_SAFE, b" \t\r\n")
            if last:
                digits += b"=" * (-len(digits) % _QUANTUM)
            else:
                # The last quantum waits, since only it may hold padding.
                cut = max(len(digits) // _QUANTUM - 1, 0) * _QUANTUM
                digits, self._digits = digits[:cut], digits[cut:]
                if digits.endswith(b"="):
                    raise InvalidOption(_INVALID)
            return binascii.a2b_base64(digits, strict_mode=True)
        except ValueError:
            raise InvalidOption(_INVALID) from None

    def _unescaped(self, piece: bytes, last: bool) -> bytes:
        text, self._escaped = self._escaped + piece, b""
        if not last and (cut := text.rfind(b"\\", -_LONGEST_ESCAPE)) >= 0:
            text, self._escaped = text[:cut], text[cut:]
        return json.loads(b'"%b"' % text).encode() if b"\\" in text else text


class BodySplitter:
    """Splits a JSON body into the bytes of its first data URI, and the rest."""

    def __init__(self) -> None:
        self.rest = bytearray()
        """The body, with `marker` in place of the base64 that was taken out."""
        self.marker = uuid.uuid4().hex

    async def decoded(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        pending = await self._until_opening(chunks)
        if pending is None:
            return
        decoder, searched = Base64Decoder(), 0
        while (end := pending.find(b'"', searched)) < 0:
            if len(pending) >= BATCH_BYTES:
                yield await run_in_threadpool(decoder.decode, bytes(pending), False)
                pending.clear()
            searched = len(pending)
            if (chunk := await anext(chunks, None)) is None:
                return  # The rest is then not JSON, and is refused as such.
            pending += chunk
        yield await run_in_threadpool(decoder.decode, bytes(pending[:end]), True)
        self.rest += self.marker.encode() + pending[end:]
        async for chunk in chunks:
            self.rest += chunk
            self._require_small()

    async def _until_opening(self, chunks: AsyncIterator[bytes]) -> bytearray | None:
        """What has arrived of the base64, or None if the body has no data URI."""
        async for chunk in chunks:
            start = max(len(self.rest) - _LONGEST_OPENING, 0)
            self.rest += chunk
            if opening := _OPENING.search(self.rest, start):
                self.rest, arrived = self.rest[: opening.end()], self.rest[opening.end() :]
                return arrived
            self._require_small()
        return None

    def _require_small(self) -> None:
        if len(self.rest) > MAX_REST_BYTES:
            raise FileTooLarge(
                f"Apart from one data URI, the body may hold {MAX_REST_BYTES // MEGABYTE} MiB. "
                "Start the document's URL with data:application/pdf;base64, or upload it "
                "to /v1/files."
            )

"""Splits a form, as it arrives, into its one file and its small fields."""

import re
from urllib.parse import unquote

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from ocrserve.errors import BadRequest, InvalidOption

FILE_FIELD = "file"
MAX_FIELD_BYTES = 16 * 1024
MAX_FIELDS = 32
_MAX_ECHOED = 40
_MALFORMED = "The multipart body is malformed or cut off. Send it as `curl -F file=@PATH` does."
_ENCODED_NAME = re.compile(rb"filename\*=utf-8'[^']*'([^;\s]+)", re.IGNORECASE)
# Browsers and curl write these three characters of a name as percent escapes.
_ESCAPED_IN_NAME = re.compile(r"%22|%0[AD]")


def decode(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")


def add_field(fields: dict[str, str], name: str, value: str) -> None:
    if fields.setdefault(name, value) != value:
        raise InvalidOption(f"Option {name[:_MAX_ECHOED]!r} is given twice: give it once.")


class FormSplitter:
    def __init__(self, boundary: bytes) -> None:
        self.fields: dict[str, str] = {}
        self.filename: str | None = None
        self._has_file = self._ended = False
        self._file_data: list[bytes] = []
        self._header, self._value = bytearray(), bytearray()
        self._disposition, self._name = b"", ""
        self._parts = 0
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_header_field": self._on_header,
                    "on_header_value": self._on_header,
                    "on_header_end": self._on_header_end,
                    "on_headers_finished": self._on_headers_finished,
                    "on_part_data": self._on_data,
                    "on_part_end": self._on_part_end,
                    "on_end": self._on_end,
                },
            )
        except FormParserError:
            raise BadRequest(_MALFORMED) from None

    def feed(self, data: bytes) -> bytes:
        """The bytes of the file that were in this piece of the body."""
        try:
            self._parser.write(data)
        except FormParserError:
            raise BadRequest(_MALFORMED) from None
        file_data, self._file_data = self._file_data, []
        return b"".join(file_data)

    def finish(self) -> None:
        if not self._ended:
            raise BadRequest(_MALFORMED)

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]
        if len(self._header) > MAX_FIELD_BYTES:
            raise BadRequest(_MALFORMED)

    def _on_header_end(self) -> None:
        name = b"content-disposition"
        if self._header.lower().startswith(name):
            self._disposition = bytes(self._header[len(name) :])
        self._header.clear()

    def _on_headers_finished(self) -> None:
        disposition, self._disposition = self._disposition, b""
        _, parameters = parse_options_header(disposition)
        self._name = decode(parameters.get(b"name", b""))
        self._parts += 1
        if self._parts > MAX_FIELDS:
            raise InvalidOption(f"The form has over {MAX_FIELDS} fields: send each option once.")
        if self._name != FILE_FIELD:
            return
        if self._has_file:
            raise InvalidOption("The field 'file' is given twice: send one document a request.")
        self._has_file = True
        name = decode(parameters.get(b"filename", b""))
        self.filename = _ESCAPED_IN_NAME.sub(lambda escape: unquote(escape[0]), name)
        if encoded := _ENCODED_NAME.search(disposition):
            self.filename = unquote(decode(encoded[1]))

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._name == FILE_FIELD:
            self._file_data.append(data[start:end])
            return
        self._value += data[start:end]
        if len(self._value) > MAX_FIELD_BYTES:
            raise InvalidOption(
                f"The field {self._name[:_MAX_ECHOED]!r} is too long for an option. "
                f"If it is the document, name the field {FILE_FIELD!r}."
            )

    def _on_part_end(self) -> None:
        if self._name != FILE_FIELD:
            add_field(self.fields, self._name, decode(bytes(self._value)))
            self._value.clear()

    def _on_end(self) -> None:
        self._ended = True

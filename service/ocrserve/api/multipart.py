"""Splits a form, as it arrives, into its one file and its small fields."""

import re
from urllib.parse import quote, unquote

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from ocrserve.errors import BadRequest, InvalidOption

FILE_FIELD = "file"
MAX_FIELD_BYTES = 16 * 1024
MAX_FIELDS = 32
MAX_ECHOED = 40
_MALFORMED = "The multipart body is malformed or cut off. Send it as `curl -F file=@PATH` does."
_ENCODED_NAME = re.compile(rb"filename\*=utf-8'[^']*'([^;\s]+)", re.IGNORECASE)
_FIRST_BOUNDARY = re.compile(rb"--([ -~]{1,200})\r\ncontent-", re.IGNORECASE)
_FILE_PART = re.compile(rb'form-data; *name="?file\b', re.IGNORECASE)
# Browsers and curl write these three characters of a name as percent escapes.
_ESCAPED_IN_NAME = re.compile(r"%22|%0[AD]")


def decode(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")


def add_field(fields: dict[str, str], name: str, value: str) -> None:
    """An empty value means the default, so it never contradicts another."""
    if not fields.get(name):
        fields[name] = value
    elif value not in ("", fields[name]):
        raise InvalidOption(f"Option {name[:MAX_ECHOED]!r} is given twice: give it once.")


def boundary_of(content_type: str, opening: bytes) -> bytes | None:
    """The form's boundary, or None if the body is the document itself.

    A Content-Type that is set by hand replaces the one with the boundary, which is then taken
    from the body's first line.
    """
    media_type, parameters = parse_options_header(content_type)
    declared = media_type.lower() == b"multipart/form-data"
    if declared and parameters.get(b"boundary"):
        return parameters[b"boundary"]
    first_line = _FIRST_BOUNDARY.match(opening)
    return first_line[1] if first_line and (declared or _FILE_PART.search(opening)) else None


def _file_name(sent: str, user_agent: str) -> str:
    """aiohttp percent-encodes the whole name, while `50%20off.pdf` from curl is a real name."""
    plain = unquote(sent)
    if quote(plain, safe="") == sent and ("aiohttp" in user_agent or not plain.isascii()):
        return plain
    return _ESCAPED_IN_NAME.sub(lambda escape: unquote(escape[0]), sent)


class FormSplitter:
    def __init__(self, boundary: bytes, user_agent: str = "") -> None:
        self._user_agent = user_agent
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
        self._name = decode(parameters.get(b"name", b"")).lower()
        self._parts += 1
        if self._parts > MAX_FIELDS:
            raise InvalidOption(f"The form has over {MAX_FIELDS} fields: send each option once.")
        if self._name != FILE_FIELD:
            return
        if self._has_file:
            raise InvalidOption("The field 'file' is given twice: send one document a request.")
        self._has_file = True
        self.filename = _file_name(decode(parameters.get(b"filename", b"")), self._user_agent)
        if encoded := _ENCODED_NAME.search(disposition):
            self.filename = unquote(decode(encoded[1]))

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._name == FILE_FIELD:
            self._file_data.append(data[start:end])
            return
        self._value += data[start:end]
        if len(self._value) > MAX_FIELD_BYTES:
            raise InvalidOption(
                f"The field {self._name[:MAX_ECHOED]!r} is too long for an option. "
                f"If it is the document, name the field {FILE_FIELD!r}."
            )

    def _on_part_end(self) -> None:
        if self._name != FILE_FIELD:
            add_field(self.fields, self._name, decode(bytes(self._value)))
            self._value.clear()

    def _on_end(self) -> None:
        self._ended = True

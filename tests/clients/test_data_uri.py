import asyncio
import base64
import json
import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocrserve.api.mistral import data_uri
from ocrserve.api.mistral.data_uri import Base64Decoder, BodySplitter
from ocrserve.errors import FileTooLarge, InvalidOption
from ocrserve.settings import MEGABYTE

OPENING = b'{"model": "m", "document": {"document_url" : "data:application/pdf;base64,'
CLOSING = b'"}, "pages": [0]}'
SPELLINGS = {
    "plain": base64.b64encode,
    "url-safe, unpadded": lambda data: base64.urlsafe_b64encode(data).rstrip(b"="),
    "in lines": lambda data: base64.encodebytes(data).replace(b"\n", rb"\r\n"),
    "PHP": lambda data: base64.b64encode(data).replace(b"/", rb"\/"),
    ".NET": lambda data: base64.b64encode(data).replace(b"+", rb"\u002B").replace(b"=", rb"\u003D"),
}


async def arriving(chunks):
    for chunk in chunks:
        yield chunk


async def split(body, size):
    splitter = BodySplitter()
    chunks = arriving(body[at : at + size] for at in range(0, len(body), size))
    return b"".join([piece async for piece in splitter.decoded(chunks)]), splitter


@settings(max_examples=60)
@given(st.binary(max_size=90), st.sampled_from(sorted(SPELLINGS)), st.integers(1, 40))
def test_any_spelling_survives_any_cut(data, spelling, size):
    data += b"\xfb\xef\xff"
    with patch.object(data_uri, "BATCH_BYTES", 1):
        decoded, splitter = asyncio.run(split(OPENING + SPELLINGS[spelling](data) + CLOSING, size))
    assert decoded == data
    assert json.loads(splitter.rest) == {
        "model": "m",
        "document": {"document_url": f"data:application/pdf;base64,{splitter.marker}"},
        "pages": [0],
    }


@pytest.mark.parametrize("text", [b"QUJD*QUJD", b"QQ==QUJD", b"QUJDQ", rb"QU\qJD", b"QU\xffJD"])
@pytest.mark.parametrize("size", [1, 100])
def test_damaged_base64_is_refused_not_skipped(text, size):
    decoder = Base64Decoder()
    with pytest.raises(InvalidOption, match="not valid base64"):
        for at in range(0, len(text), size):
            decoder.decode(text[at : at + size], last=at + size >= len(text))


async def test_a_quoted_data_uri_is_left_alone():
    body = json.dumps({"note": '"url": "data:image/png;base64,QUJD"'}).encode()
    decoded, splitter = await split(body, 7)
    assert (decoded, splitter.rest) == (b"", body)


async def test_the_rest_of_the_body_is_bounded():
    with pytest.raises(FileTooLarge):
        await split(OPENING + b'QUJD", "junk": "' + b"x" * 2 * MEGABYTE + CLOSING, MEGABYTE // 4)


async def test_the_document_is_never_in_memory():
    megabytes, piece = 48, b"QUJD" * (MEGABYTE // 16)
    chunks = arriving([OPENING, *[piece] * (4 * megabytes), CLOSING])
    tracemalloc.start()
    try:
        size = sum([len(decoded) async for decoded in BodySplitter().decoded(chunks)])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert size == megabytes * MEGABYTE * 3 // 4
    assert peak < size / 3

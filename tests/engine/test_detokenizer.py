from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders

from ocrserve.engine.detokenizer import Detokenizer, is_context_free
from ocrserve_vllm.standin.tokenizer import EOS_ID, write_tokenizer


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    write_tokenizer(folder := tmp_path_factory.mktemp("tokenizer"))
    return SimpleNamespace(backend_tokenizer=Tokenizer.from_file(str(folder / "tokenizer.json")))


def encoded(tokenizer, text):
    return tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids


@given(
    st.lists(st.sampled_from(["<|ref|>", " word", "\n", "é", "漢字", "😀", "\ufffd"])).map("".join),
    st.integers(1, 9),
)
def test_the_text_is_whole_wherever_the_chunks_end(tokenizer, text, size):
    tokens, detokenizer = [*encoded(tokenizer, text), EOS_ID], Detokenizer(tokenizer)
    *chunks, last = (tokens[start : start + size] for start in range(0, len(tokens), size))
    written = [detokenizer.feed(chunk, None) for chunk in chunks]
    assert "".join(written) + detokenizer.feed(last, "stop") == text


def test_an_answer_cut_off_inside_a_character_keeps_its_last_chunk(tokenizer):
    tokens = encoded(tokenizer, "Total 漢")[:-1]
    assert Detokenizer(tokenizer).feed(tokens, "length") == "Total \ufffd"


def test_only_byte_level_tokens_are_decoded_by_the_chunk(tokenizer):
    other = SimpleNamespace(backend_tokenizer=SimpleNamespace(decoder=decoders.Metaspace()))
    assert is_context_free(tokenizer)
    assert not is_context_free(other)


def test_whole_characters_come_from_a_table_that_is_made_once(tokenizer):
    backend = Mock(wraps=tokenizer.backend_tokenizer)
    tokens, counted = encoded(tokenizer, " word"), SimpleNamespace(backend_tokenizer=backend)
    assert [Detokenizer(counted).feed(tokens, None) for _ in range(3)] == [" word"] * 3
    assert (backend.decode_batch.call_count, backend.decode.call_count) == (1, 0)


def test_a_token_that_only_pads_the_models_vocabulary_has_no_text(tokenizer):
    padding = max(tokenizer.backend_tokenizer.get_vocab().values()) + 1
    assert Detokenizer(tokenizer).feed([*encoded(tokenizer, "word"), padding], None) == "word"

"""A byte-level tokenizer with the published special tokens, in which every id decodes."""

import itertools
import json
import string
from collections.abc import Iterator
from pathlib import Path

from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors

VOCAB_SIZE = 129_280
BOS_ID, EOS_ID = 0, 1
_BOS, _EOS, _PAD = "<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>", "<｜▁pad▁｜>"
_FIRST_TAG_ID = 128_815
_TAGS = (
    *("<image>", "<|ref|>", "<|/ref|>", "<|det|>", "<|/det|>", "<|grounding|>"),
    *("<td>", "</td>", "<tr>", "</tr>", "<|User|>", "<|Assistant|>"),
)
_SPACE = "Ġ"  # how a byte-level vocabulary spells a space
# One token each, so that the standard prompts are about as long as with the real tokenizer.
_PROMPT_WORDS = ("Convert", "Free", *(_SPACE + w for w in ("document", "markdown", "OCR")))


def write_tokenizer(folder: Path) -> None:
    tokens = [_BOS, _EOS, _PAD, *sorted(pre_tokenizers.ByteLevel.alphabet()), *_PROMPT_WORDS]
    tokens += itertools.islice(_filler_words(), VOCAB_SIZE - len(tokens) - len(_TAGS))
    tokens[_FIRST_TAG_ID:_FIRST_TAG_ID] = _TAGS
    vocabulary = {token: index for index, token in enumerate(tokens)}

    tokenizer = Tokenizer(models.BPE(vocabulary, merges=[], ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{_BOS} $A", special_tokens=[(_BOS, BOS_ID)]
    )
    tokenizer.add_special_tokens(
        [AddedToken(token, normalized=False) for token in (_BOS, _EOS, _PAD, *_TAGS)]
    )
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    settings = {
        "tokenizer_class": "LlamaTokenizerFast",
        "bos_token": _BOS,
        "eos_token": _EOS,
        "pad_token": _PAD,
        "unk_token": None,
        "add_bos_token": True,
        "add_eos_token": False,
        "clean_up_tokenization_spaces": False,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2))


def _filler_words() -> Iterator[str]:
    for length in itertools.count(1):
        for letters in itertools.product(string.ascii_lowercase, repeat=length):
            yield _SPACE + "".join(letters)

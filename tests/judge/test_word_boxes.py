"""The places of words, as the witness gives them."""

from ocrserve.document import Link
from ocrserve.judge import judge, locate, transcribe
from tests.judge.printed import (
    line,
    text,
    witness,
)


def test_locating_changes_nothing_and_guesses_no_place():
    lines = [line("The supplier shall deliver the goods", 0)]
    (block,) = locate([text(f"{lines[0].text} indeed", lines)], witness(lines)).blocks
    assert block.content == f"{lines[0].text} indeed"
    assert [word.text for word in block.words if not word.box] == ["indeed"]


def test_words_that_nobody_wants_are_kept_only_beside_a_link():
    lines = [line("See the tide table", 0), line("Boats leave at dawn", 4)]
    blocks, link = [text(own.text, [own]) for own in lines], Link("https://a.example", lines[0].box)
    for verdict in (
        judge(blocks, witness(lines), True, [link], words=False),
        transcribe(witness(lines), [link], words=False),
    ):
        assert [len(block.words) for block in verdict.blocks] == [4, 0]

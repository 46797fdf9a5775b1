"""In some scripts the witness is known to misspell, so there the model's word stays."""

import pytest

from ocrserve.document import DoubtKind
from ocrserve.judge import judge
from tests.judge.printed import READER, contents, doubts, findings, line, text, witness

HINDI = "भारत सरकार ने नई {} नीति की घोषणा आज संसद में की"


def judged(written, seen, **marks):
    lines = [line(seen, 0, **marks)]
    return judge([text(written, lines)], witness(lines), model_is_stronger=False)


@pytest.mark.parametrize(
    "written, typed", [("शिक्षा", "िशक्ता"), ("शिक्षा", ""), ("", "िश")], ids=["other", "lacks", "has"]
)
def test_a_pdfs_text_in_a_shaped_script_only_raises_a_doubt(written, typed):
    reading = " ".join(HINDI.format(written).split())
    verdict = judged(reading, HINDI.format(typed))
    assert (contents(verdict), findings(verdict)) == ([reading], [])
    assert [kind for kind, *_ in doubts(verdict)] == [DoubtKind.UNCERTAIN]


@pytest.mark.parametrize(
    "sentence, kept",
    [("この{}は毎月の初めに更新されます", "図"), ("本{}于每月初由管理部门更新", "图")],
)
def test_the_line_readers_chinese_form_replaces_no_japanese_one(sentence, kept):
    verdict = judged(sentence.format("図"), sentence.format("图"), source=READER)
    assert contents(verdict) == [sentence.format(kept)]


def test_a_russian_word_in_english_text_is_not_replaced_by_its_look_alike():
    sentence = "The station was called {} until the railway was extended to the coast"
    verdict = judged(sentence.format("Мир"), sentence.format("Mnp"), source=READER)
    assert (contents(verdict), doubts(verdict)) == ([sentence.format("Мир")], [])


def test_a_number_among_shaped_words_is_more_than_a_doubt():
    verdict = judged(HINDI.format("शिक्षा 2031"), HINDI.format("िशक्ता 2026"))
    assert findings(verdict) == ["disputed"]


@pytest.mark.parametrize("written", ["643.2", "-64.32", "64.32%"])
def test_a_numbers_point_and_signs_count_among_shaped_words(written):
    verdict = judged(HINDI.format(written), HINDI.format("64.32"))
    assert (contents(verdict), findings(verdict)) == ([HINDI.format("64.32")], ["corrected"])


@pytest.mark.parametrize(
    "written, typed",
    [
        ("2010 – 2012", "2012 – 2010"),
        ("11.6. שרת FTP", "FTP שרת .11.6"),
        ("12.1.", ".12.1"),
        ("1.2. Software RAID", "Software RAID .1.2"),
    ],
)
def test_a_line_among_right_to_left_text_may_run_either_way(written, typed):
    lines = [line("הוועדה אישרה את התקציב השנתי", 0), line(typed, 2)]
    blocks = [text(lines[0].text, lines[:1]), text(written, lines[1:])]
    verdict = judge(blocks, witness(lines), model_is_stronger=True)
    assert (contents(verdict)[1:], findings(verdict)) == ([written], [])


def test_numbers_in_the_wrong_order_are_put_right_on_any_other_page():
    assert contents(judged("2012 – 2010", "2010 – 2012")) == ["2010 – 2012"]


@pytest.mark.parametrize("written, seen", [("your", "vour"), ("fijas", "fiias")])
def test_a_letter_that_lost_its_tail_corrects_nothing(written, seen):
    sentence = "Follow the link to see {} options"
    verdict = judged(sentence.format(written), sentence.format(seen), source=READER)
    assert contents(verdict) == [sentence.format(written)]


@pytest.mark.parametrize("column, joined", [(0, True), (50, False)], ids=["after", "before"])
def test_a_right_to_left_label_has_its_value_on_its_left(column, joined):
    label, value = line("סכום לתשלום", 0, 25), line("1,250.00", 0, column)
    verdict = judge(
        [text(own.text, [own]) for own in (label, value)], witness([label, value]), True
    )
    assert (contents(verdict) == [f"{label.text} {value.text}"]) is joined

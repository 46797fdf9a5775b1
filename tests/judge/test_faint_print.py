"""Print that the line reader skips, or sees but cannot vouch for."""

from dataclasses import replace

import pytest

from ocrserve.judge import judge
from tests.judge.printed import (
    LAYER,
    READER,
    contents,
    doubts,
    findings,
    grid,
    line,
    rows,
    table,
    text,
    witness,
)

BEFORE, AFTER = "Assisting in the marketing of services, with", "and other help to the community."
SKIPPED = "advertising and promotions, publications, workshops"


@pytest.mark.parametrize(
    "seen, written, found",
    [
        (SKIPPED, "", ["unread_text"]),
        (SKIPPED, SKIPPED, []),
        ("advrtsng ad prmtins, pblcatons, wrkshps", SKIPPED, []),
        ("J. Smith", "", []),
    ],
    ids=["lost", "read alike", "read otherwise", "a signature"],
)
def test_illegible_line_within_a_paragraph(seen, written, found):
    lines = [line(own, row, source=READER) for row, own in ((0, BEFORE), (2, AFTER))]
    lines.append(line(seen, 1, source=READER, trusted=False))
    verdict = judge([text(f"{BEFORE} {written} {AFTER}", lines)], witness(lines), True)
    assert (findings(verdict), bool(verdict.failed)) == (found, bool(found))


@pytest.mark.parametrize(
    "written, seen, found",
    [
        ("Samples of fresh meat1 at retail", "Samples of fresh meat at retail", []),
        ("3 The rates are adjusted for age", "The rates are adjusted for age", []),
        ("The 3day rates are adjusted", "The day rates are adjusted", ["disputed"]),
        ("300 rates are adjusted for age", "rates are adjusted for age", ["disputed"]),
        ("The rates for 30 days are adjusted", "The rates for days are adjusted", ["disputed"]),
    ],
)
def test_only_a_footnotes_number_may_go_unseen(written, seen, found):
    lines = [line(seen, 0, source=READER)]
    verdict = judge([text(written, lines)], witness(lines), False)
    assert (contents(verdict), findings(verdict)) == ([written], found)
    assert verdict.blocks[0].doubts


@pytest.mark.parametrize("stronger", [True, False])
def test_digits_before_a_unit_are_no_footnote_mark(stronger):
    lines = [line("The link has Gbps at most", 0, source=READER)]
    verdict = judge([text("The link has 10Gbps at most", lines)], witness(lines), stronger)
    assert findings(verdict) == ["disputed"]


@pytest.mark.parametrize("unsure, found", [(3, []), (4, []), (0, ["disputed"])])
def test_a_mark_may_have_been_skipped_where_the_line_reader_is_unsure(unsure, found):
    seen, written = line("High in all regions (). See below", 0, source=READER), "(6)."
    scores = tuple(0.8 if index == unsure else 1.0 for index in range(len(seen.words)))
    reading = text(seen.text.replace("().", written), [seen])
    verdict = judge([reading], witness([replace(seen, scores=scores)]), False)
    assert (contents(verdict), findings(verdict)) == ([reading.content], found)


@pytest.mark.parametrize(
    "seen, source, found",
    [
        ("—", READER, ["recovered_text"]),
        ("17", READER, ["recovered_text"]),
        ("", READER, ["recovered_text", "unread_text"]),
        ("+", READER, ["recovered_text", "unread_text"]),
        ("", LAYER, ["recovered_text"]),
    ],
    ids=["the column's sign", "a value", "nothing", "another sign", "nothing in the PDF's text"],
)
def test_a_lost_row_that_may_lack_a_lone_sign_is_flagged(seen, source, found):
    kept = [["Year", "Public", "Private"], ["2004", "14,618", "—"], ["2006", "15,081", "250"]]
    lost = ["2005", "14,909", seen]
    lines = grid([*kept[:2], lost, kept[2]], source=source)
    verdict = judge([table(kept, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0])[2], findings(verdict)) == (lost, found)


@pytest.mark.parametrize("seen, found", [("●", []), ("", ["unread_text"])], ids=["typed", "drawn"])
def test_a_lost_row_is_flagged_if_the_pdfs_text_lacks_its_tick(seen, found):
    kept = [["Claim", "True"], ["Tides turn", "●"], ["Ice sinks", "○"], ["Fog lifts", "●"]]
    typed = [kept[0], *([claim, seen and sign] for claim, sign in kept[1:])]
    lines = grid([*typed[:2], ["Salt dissolves", seen], *typed[2:]])
    verdict = judge([table(kept, lines)], witness(lines), True)
    assert rows(verdict.blocks[0])[2] == ["Salt dissolves", seen]
    assert findings(verdict) == ["recovered_text", *found]


@pytest.mark.parametrize("seen", ["", ";"], ids=["missed", "misread"])
def test_the_only_row_with_a_lone_sign_is_flagged_when_it_was_lost(seen):
    kept = [["Year", "Public", "Private"], ["2004", "14,618", "230"], ["2006", "15,081", "250"]]
    lines = grid([*kept[:2], ["2005", "14,909", seen], kept[2]], source=READER)
    verdict = judge([table(kept, lines)], witness(lines), True)
    assert findings(verdict) == ["recovered_text", "unread_text"]


@pytest.mark.parametrize("seen, found", [("x2=5.281, p=0.152", ["unread_text"]), ("J. Smith", [])])
def test_a_short_illegible_line_of_figures_is_no_signature(seen, found):
    lines = [line(BEFORE, 0, source=READER)]
    lost = line(seen, 4, source=READER, trusted=False)
    assert findings(judge([text(BEFORE, lines)], witness(lines, [lost]), True)) == found


@pytest.mark.parametrize(
    "written, seen, kept",
    [("clinical", "dinical", "clinical"), ("clinicol", "clinical", "clinical")],
    ids=["two letters read as one", "another letter"],
)
def test_a_shorter_word_does_not_replace_a_weaker_models(written, seen, kept):
    sentence = "The national {} guidelines were followed".format
    lines = [line(sentence(seen), 0, source=READER)]
    verdict = judge([text(sentence(written), lines)], witness(lines), False)
    assert contents(verdict) == [sentence(kept)]


@pytest.mark.parametrize(
    "smudge, found", [("x", ["disputed"]), (SKIPPED, [])], ids=["a speck", "a whole line"]
)
def test_illegible_print_excuses_only_as_much_text_as_it_could_hold(smudge, found):
    lines = [line(own, row, source=READER) for row, own in enumerate((BEFORE, AFTER))]
    inked = [*lines, line(smudge, 2, source=READER)]
    lines.append(replace(inked[-1], text="", words=(), scores=(), trusted=False))
    written = f"{BEFORE} {AFTER} {SKIPPED}"
    verdict = judge([text(written, lines)], replace(witness(inked), lines=tuple(lines)), True)
    assert (contents(verdict), findings(verdict)) == ([written], found)


@pytest.mark.parametrize(
    "written, seen, kept",
    [
        ("7.1", "71", "7.1"),
        ("-71", "71", "-71"),
        ("20071", "2007", "20071"),
        ("7.4", "7.1", "7.1"),
    ],
    ids=["a point", "a minus sign", "a raised digit", "another digit"],
)
def test_a_shorter_number_does_not_replace_a_weaker_models(written, seen, kept):
    sentence = "The index stood at {} in the spring".format
    lines = [line(sentence(seen), 0, source=READER)]
    verdict = judge([text(sentence(written), lines)], witness(lines), False)
    assert (contents(verdict), findings(verdict)) == ([sentence(kept)], ["disputed"])


@pytest.mark.parametrize(
    "seen, score, added",
    [("8", 0.99, ["8"]), ("(6)", 0.99, ["(6)"]), ("8", 0.6, []), ("e", 0.99, [])],
    ids=["a digit", "a clause's number", "a speck", "a bullet"],
)
def test_a_lone_digit_that_was_left_out_is_put_back(seen, score, added):
    lines = [line(BEFORE, 0, source=READER)]
    lost = line(seen, 4, source=READER, score=score)
    assert contents(judge([text(BEFORE, lines)], witness(lines, [lost]), True)) == [BEFORE, *added]


@pytest.mark.parametrize(
    "seen, found",
    [("Yes No Criminal charges filed? If yes, against whom?", ["unread_text"]), ("." * 50, [])],
    ids=["a question with boxes to tick", "a dot leader"],
)
def test_an_illegible_line_that_a_cell_lacks(seen, found):
    kept = [["Case", "Agency"], ["151201", "County"], ["151202", "State"]]
    lines = grid(kept[:2], source=READER) + grid(kept[2:], row=4.5, source=READER)
    lines.append(line(seen, 2.5, 14, source=READER, trusted=False))
    assert findings(judge([table(kept, lines)], witness(lines), True)) == found


@pytest.mark.parametrize("written, flagged", [("", True), (SKIPPED, False)], ids=["lost", "kept"])
def test_an_illegible_line_of_which_only_the_start_was_written(written, flagged):
    lines = [line(BEFORE, 0, source=READER)]
    lines.append(line(f"Statement of Services: {SKIPPED}", 1, source=READER, trusted=False))
    reading = text(f"{BEFORE} Statement of Services: {written}", lines)
    assert ("unread_text" in findings(judge([reading], witness(lines), True))) == flagged


@pytest.mark.parametrize("stronger", [True, False])
@pytest.mark.parametrize(
    "written, seen, flagged",
    [
        ("7.42", "7 42", False),
        ("17:21:00", "17 21:00", False),
        ("$1.10", "S1.10", False),
        ("@5", "05", False),
        (r"\(10\mathrm{kg}\)", "1Okg", False),
        ("74.2", "7 42", True),
        ("45", "45 %", True),
        ("-7.42", "7 42", True),
        ("1.250", "1 250", True),
        ("$1.70", "S1.10", True),
    ],
)
def test_a_faded_point_or_a_sign_like_a_letter_is_only_a_doubt(written, seen, flagged, stronger):
    sentence = "The till slip shows {} at its foot".format
    lines = [line(sentence(seen), 0, source=READER)]
    verdict = judge([text(sentence(written), lines)], witness(lines), stronger)
    assert (verdict.flagged, bool(verdict.blocks[0].doubts)) == (flagged, True)
    assert flagged or contents(verdict) == [sentence(written)]


@pytest.mark.parametrize("source, kept", [(READER, "3 0 0 8.34"), (LAYER, "3 0 8.34")])
def test_a_zero_that_the_line_reader_missed_is_not_taken_for_a_copy(source, kept):
    seen = grid([["Wholemeal", "3", "0", "", "8.34"]], columns=(0, 20, 30, 40, 50), source=source)
    inked = witness(seen, [line("0", 0, 40)] if source is READER else [])
    reading = text("Wholemeal 3 0 0 8.34", seen)
    verdict = judge([reading], replace(inked, lines=tuple(seen)), True)
    assert contents(verdict) == [f"Wholemeal {kept}"]


def test_a_word_whose_twin_was_misread_is_not_taken_for_a_copy():
    lines = grid([["Cashler#:", "CASHIER"]], source=READER, score=0.6)
    verdict = judge([text("Cashier#: CASHIER", lines)], witness(lines), True)
    assert contents(verdict) == ["Cashier#: CASHIER"]


@pytest.mark.parametrize("source, count", [(READER, 2), (LAYER, 1)])
def test_a_short_row_that_the_line_reader_missed_is_not_taken_for_a_copy(source, count):
    seen = [["Drug", "Dose"], ["Ketamine", "10 ml"], ["Inj.", ""], ["Propofol", "20 ml"]]
    lines = grid(seen, source=source)
    verdict = judge([table([*seen, seen[2]], lines)], witness(lines), True)
    assert rows(verdict.blocks[0]).count(seen[2]) == count


def test_a_speck_beside_a_number_does_not_excuse_its_digits():
    lines = grid([["Tax included in total", "RM 1.48"]], columns=(0, 30), source=READER)
    lines.append(line("ー", 0, 44, source=READER, trusted=False))
    assert judge([text("Tax included in total RM 1.44", lines)], witness(lines), True).flagged


def test_a_speck_beside_a_typed_number_does_not_stop_its_correction():
    lines = [line("See figure A-28", 0), line("ー", 0, 17, source=READER, trusted=False)]
    verdict = judge([text("See figure A-88", lines)], witness(lines), True)
    assert (contents(verdict), findings(verdict)) == (["See figure A-28"], ["corrected"])


def test_a_block_whose_first_line_was_misread_is_not_unlike_its_print():
    lines = grid([["Bi11#:V001-536988", "Order#: 137088"]], columns=(0, 30), source=READER)
    written = "Bill#:V001-536988 Order#: 137088"
    verdict = judge([text(written, lines)], witness(lines), True)
    assert (contents(verdict), findings(verdict)) == ([written], [])


@pytest.mark.parametrize(
    "seen, marks, kept",
    [
        ("RM8.35", {"score": 0.8}, ["Grand Total", "RM8.35"]),
        ("RMB.3s", {"trusted": False}, ["Grand Total"]),
    ],
    ids=["unsure", "illegible"],
)
def test_a_lost_label_does_not_return_without_its_faint_value_unnoticed(seen, marks, kept):
    lines = [line(BEFORE, 0, source=READER)]
    lost = [line("Grand Total", 4, source=READER), line(seen, 4, 30, source=READER, **marks)]
    verdict = judge([text(BEFORE, lines)], witness(lines, lost), True)
    assert " ".join(contents(verdict)[1:]) == " ".join(kept)
    assert findings(verdict) == ["recovered_text", "unread_text"]


@pytest.mark.parametrize("marks", [{"score": 0.8}, {"trusted": False}], ids=["unsure", "illegible"])
def test_a_lost_value_does_not_return_without_its_faint_label_unnoticed(marks):
    lines = [line(BEFORE, 0, source=READER)]
    lost = [line("Discount:", 4, source=READER, **marks), line("6.00", 4, 30, source=READER)]
    assert judge([text(BEFORE, lines)], witness(lines, lost), True).flagged


@pytest.mark.parametrize("seen", ["e", "FH"], ids=["a bullet", "a logo"])
def test_a_mark_that_reads_as_letters_does_not_return_with_its_line(seen):
    lines = [line(BEFORE, 0, source=READER)]
    lost = [line(seen, 4, source=READER, score=0.8), line(AFTER, 4, 4, source=READER)]
    verdict = judge([text(BEFORE, lines)], witness(lines, lost), True)
    assert (contents(verdict), findings(verdict)) == ([BEFORE, AFTER], ["recovered_text"])


def test_a_comma_against_a_point_is_a_doubt():
    lines = [line("The parcel weighs 1,250 kg in all", 0, source=READER)]
    written = "The parcel weighs 1.250 kg in all"
    verdict = judge([text(written, lines)], witness(lines), False)
    assert (contents(verdict), findings(verdict)) == ([written], [])
    assert doubts(verdict) == [("uncertain", "1.250", "1,250")]


@pytest.mark.parametrize("written, found", [("I:850", []), ("I:830", ["disputed"])])
def test_a_look_alike_excuses_itself_but_no_digit_beside_it(written, found):
    codes = [line("Batch 1:850", row, source=READER, score=0.5) for row in range(5)]
    blocks = [text("Batch I:850", [own]) for own in codes[1:]]
    verdict = judge([text(f"Batch {written}", codes[:1]), *blocks], witness(codes), True)
    assert findings(verdict) == found

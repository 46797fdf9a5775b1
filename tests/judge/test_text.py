"""Who wins a difference in running text."""

import textwrap
from dataclasses import replace

import pytest

from ocrserve.document import BlockType, DoubtKind
from ocrserve.judge import judge
from tests.judge.printed import (
    LAYER,
    READER,
    Ink,
    contents,
    doubts,
    findings,
    grid,
    line,
    paragraph,
    text,
    witness,
)

CLAUSE = [
    "The supplier shall deliver the goods within 30 days",
    "of the order, at the price of 1,250.00 euros, unless",
    "the buyer agrees to another date in writing.",
]
TERM = ["Either party may end this agreement by giving", "three months of notice to the other."]
WHOLE = " ".join(CLAUSE)
either_witness = pytest.mark.parametrize("source", [LAYER, READER])


def judged(written, source=LAYER, stronger=True, boxes=True, **marks):
    lines = paragraph(CLAUSE, source=source, **marks)
    return judge([text(written, lines if boxes else ())], witness(lines), stronger)


@either_witness
@pytest.mark.parametrize("boxes", [True, False])
def test_right_reading_is_left_alone_and_gets_its_words_places(source, boxes):
    verdict = judged(WHOLE, source, boxes=boxes)
    assert (contents(verdict), findings(verdict), verdict.verified_by) == ([WHOLE], [], source)
    printed = [word.box for own in paragraph(CLAUSE) for word in own.words]
    assert [word.box for word in verdict.blocks[0].words] == [pytest.approx(b) for b in printed]


@either_witness
@pytest.mark.parametrize("lost", range(3))
def test_lost_line_goes_back_in_its_place(source, lost):
    verdict = judged(" ".join(CLAUSE[:lost] + CLAUSE[lost + 1 :]), source)
    assert (contents(verdict), findings(verdict)) == ([WHOLE], ["recovered_text"])
    assert doubts(verdict) == [(DoubtKind.RECOVERED, CLAUSE[lost], "")]


@either_witness
@pytest.mark.parametrize("column", [0, 76], ids=["left", "right"])
def test_a_lost_margin_note_is_not_woven_into_the_paragraph_whose_box_takes_it_in(source, column):
    body = paragraph(CLAUSE, column=16, source=source)
    note = [line("Received in May", 1, column, source=source)]
    verdict = judge([text(WHOLE, body + note)], witness(body, note), True)
    assert sorted(contents(verdict)) == sorted([WHOLE, note[0].text])


@either_witness
def test_a_lost_clause_number_and_amount_join_their_paragraph(source):
    body = paragraph(CLAUSE, column=8, source=source)
    ends = [line("7.2", 0, source=source), line("463.20", len(CLAUSE) - 1, 80, source=source)]
    verdict = judge([text(WHOLE, body + ends)], witness(body, ends), True)
    assert contents(verdict) == [f"7.2 {WHOLE} 463.20"]


@either_witness
def test_lost_paragraph_goes_between_its_neighbours(source):
    first, lost = paragraph(CLAUSE, source=source), paragraph(TERM, 5, source=source)
    last = [line("Signed for the harbour board", 9, source=source)]
    blocks = [text(WHOLE, first), text(last[0].text, last)]
    verdict = judge(blocks, witness(first, lost, last), True)
    assert contents(verdict) == [WHOLE, " ".join(TERM), last[0].text]
    assert [block.source for block in verdict.blocks] == ["model", source, "model"]
    assert not verdict.flagged


@pytest.mark.parametrize(
    ("printed", "written"),
    [("30", "80"), ("1,250.00", "12,50.00"), ("supplier", "suppiler"), ("1,250.00", "-1,250.00")],
)
def test_text_layer_corrects_words_and_numbers(printed, written):
    verdict = judged(WHOLE.replace(printed, written))
    assert (contents(verdict), findings(verdict)) == ([WHOLE], ["corrected"])
    assert doubts(verdict) == [(DoubtKind.CORRECTED, printed, written)]


@pytest.mark.parametrize(("stronger", "stays", "other"), [(True, "80", "30"), (False, "30", "80")])
def test_number_on_a_scan_is_the_stronger_readers_and_disputed(stronger, stays, other):
    verdict = judged(WHOLE.replace("30", "80"), READER, stronger)
    assert (contents(verdict), verdict.flagged) == ([WHOLE.replace("30", stays)], True)
    assert doubts(verdict) == [(DoubtKind.DISPUTED, stays, other)]


def test_word_on_a_scan_is_the_stronger_readers_and_only_a_doubt():
    written = WHOLE.replace("buyer", "buver")
    strong, weak = judged(written, READER, True), judged(written, READER, False)
    assert (contents(strong), findings(strong)) == ([written], [])
    assert doubts(strong) == [(DoubtKind.UNCERTAIN, "buver", "buyer")]
    assert (contents(weak), findings(weak)) == ([WHOLE], ["corrected"])


def test_many_differing_words_are_disputed():
    written = WHOLE.replace("the", "tha").replace("buyer", "buver")
    assert findings(judged(written, READER)) == ["disputed"]


@pytest.mark.parametrize(
    "number, kind",
    [("80", DoubtKind.DISPUTED), ("3", DoubtKind.DISPUTED), ("130", DoubtKind.UNCERTAIN)],
    ids=["another digit", "a lost digit", "a digit that it may have skipped"],
)
def test_unsure_line_reader_changes_nothing_but_disputes_a_digit_that_it_saw(number, kind):
    written = WHOLE.replace("30", number)
    verdict = judged(written, READER, stronger=False, score=0.5)
    assert (contents(verdict), verdict.flagged) == ([written], kind is DoubtKind.DISPUTED)
    assert doubts(verdict) == [(kind, number, "30")]


@either_witness
def test_doubled_text_goes(source):
    lines = paragraph(CLAUSE, source=source)
    twice = judge([text(WHOLE, lines)] * 2, witness(lines), True)
    stutter = judged(" ".join([CLAUSE[0], *CLAUSE]), source)
    assert contents(twice) == contents(stutter) == [WHOLE]


@either_witness
def test_text_that_really_repeats_stays(source):
    lines = paragraph([TERM[0]] * 5, source=source)
    verdict = judge([text(" ".join([TERM[0]] * 5), lines)], witness(lines), True)
    assert (contents(verdict)[0].count(TERM[0]), findings(verdict)) == (5, [])


def test_short_last_line_is_not_taken_for_the_same_word_elsewhere():
    first, second = [line("Give notice today", 0)], paragraph([TERM[0], "notice"], 3)
    written = [first[0].text, f"{TERM[0]} notice"]
    verdict = judge([text(each, ()) for each in reversed(written)], witness(first, second), True)
    assert (contents(verdict), findings(verdict)) == (written[::-1], [])


def test_hyphens_ligatures_and_quotes_are_no_difference():
    lines = paragraph(["The ofﬁce “manage-", "ment” signs the certiﬁcate"])
    written = 'The office "management" signs the certificate'
    verdict = judge([text(written, lines)], witness(lines), True)
    assert (contents(verdict), findings(verdict)) == ([written], [])


def test_chinese_is_mended_without_spaces():
    lines = paragraph(["供应商应当在三十日内交付货物，", "逾期交付的应当支付违约金。"])
    verdict = judge([text("供应商应当在三千日内交付货物，", lines)], witness(lines), True)
    assert contents(verdict) == ["供应商应当在三十日内交付货物，逾期交付的应当支付违约金。"]


@either_witness
def test_block_unlike_its_print_is_replaced_and_marked_to_be_read_again(source):
    verdict = judged("Lorem ipsum dolor sit amet, consectetur adipiscing quux", source)
    assert (contents(verdict), verdict.flagged, len(verdict.failed)) == ([WHOLE], True, 1)


@pytest.mark.parametrize("width", range(30, 80, 7))
@pytest.mark.parametrize("slip", range(3, 60, 11))
def test_slip_in_text_that_repeats_itself_spoils_nothing_else(width, slip):
    printed = " ".join([WHOLE] * 3)
    lines, words = paragraph(textwrap.wrap(printed, width)), printed.split()
    words[slip] = words[slip][:-1] + "x"
    verdict = judge([text(" ".join(words), lines)], witness(lines), True)
    assert contents(verdict) == [printed]


@pytest.mark.parametrize(("lost", "boxes"), [(0, 1), (3, 1), (1, 0), (4, 0)])
def test_lost_line_of_a_refrain_goes_back_in_its_place(lost, boxes):
    refrain = ["should we haul the anchor up", "show the harbour master round", "and sail at dawn"]
    printed = [*refrain, *refrain, *refrain[:2]]
    lines, written = paragraph(printed), printed[:lost] + printed[lost + 1 :]
    verdict = judge([text(" ".join(written), lines * boxes)], witness(lines), True)
    assert contents(verdict) == [" ".join(printed)]


def test_lost_line_is_not_found_in_a_misread_passage_that_has_its_own():
    caption = paragraph(
        ["Figure 2 shows the spikes in the gradient norm", "for both runs of the model."]
    )
    heading = [line("in the gradient norm", 6)]
    written = "Figure 2 shows the spkes in the gradient norm for both runs of the model."
    verdict = judge([text(written, caption)], witness(caption, heading), True)
    assert contents(verdict) == [written.replace("spkes", "spikes"), heading[0].text]


def test_look_alike_in_a_code_on_a_scan_is_a_doubt():
    lines = [line("Please quote RP-7O01I on every claim", 0, source=READER)]
    verdict = judge([text("Please quote RP-7O011 on every claim", lines)], witness(lines), False)
    assert doubts(verdict) == [(DoubtKind.UNCERTAIN, "RP-7O011", "RP-7O01I")]
    assert not verdict.flagged


@either_witness
def test_paragraph_that_is_printed_twice_is_left_alone_without_boxes(source):
    sentence = (
        "The carrier shall deliver the goods to the harbour office before noon, "
        "and the buyer shall inspect them within three days of their arrival."
    )
    whole = f"{sentence} {sentence}"
    narrow = paragraph(textwrap.wrap(whole, 43), source=source)
    wide = paragraph(textwrap.wrap(whole, 56), row=12, source=source)
    verdict = judge([text(whole, ()), text(whole, ())], witness(narrow, wide), True)
    assert (contents(verdict), findings(verdict)) == ([whole, whole], [])


def test_most_of_a_line_of_arabic_is_added_though_one_word_of_it_was_written():
    printed = ["يجب على المورد تسليم البضائع بعد", "موافقة اللجنة على العقد"]
    lines = paragraph(printed)
    verdict = judge([text(f"بعد {printed[1]}", lines)], witness(lines), True)
    assert contents(verdict) == [" ".join(printed)]


def test_last_word_of_a_lost_paragraph_does_not_take_the_place_of_its_twin():
    lost = paragraph([TERM[0], "notice"])
    spread = [line("notice", 4), line("is due from the buyer in writing", 4, 12)]
    written = "notice is due from the buyer in writing"
    verdict = judge([text(written, ())], witness(lost, spread), True)
    assert contents(verdict) == [f"{TERM[0]} notice", written]


def test_lost_paragraph_whose_justified_lines_came_in_pieces_returns_whole():
    body = paragraph(CLAUSE)
    pieces = [("Neither party", 6, 0), ("may then assign its rights", 6, 19)]
    pieces += [("without a", 7, 0), ("prior written permission", 7, 21)]
    lost = [line(TERM[0], 5), *(line(*piece) for piece in pieces), line("from the other.", 8)]
    verdict = judge([text(WHOLE, body)], witness(body, lost), True)
    assert contents(verdict) == [WHOLE, " ".join(own.text for own in lost)]


def test_lines_outside_a_box_that_misses_keep_their_place_from_a_lost_line_like_them():
    printed = [TERM[0], *CLAUSE, "Either party may end it by giving notice", "in good time."]
    lines = paragraph(printed)
    verdict = judge([text(" ".join([*printed[:4], printed[5]]), lines[3:])], witness(lines), True)
    assert contents(verdict) == [" ".join(printed)]


def test_one_greek_symbol_does_not_keep_a_scans_number_from_being_checked():
    lines = [line("The film must be at most 30 μm thick on delivery", 0, source=READER)]
    assert judge([text(lines[0].text.replace("30", "80"), lines)], witness(lines), True).flagged


@pytest.mark.parametrize(
    ("word", "seen", "found"),
    [
        ("Over", "ver", []),
        ("AIRFARE", "ARFARE", []),
        ("market.6", "market.", []),
        ("http://a.example", "htp://a.example", ["disputed"]),
    ],
)
def test_a_letter_or_footnote_mark_that_the_line_reader_misses_is_kept(word, seen, found):
    written = "Over the market.6 an AIRFARE has grown, says http://a.example"
    lines = [line(written.replace(word, seen), 0, source=READER)]
    verdict = judge([text(written, lines)], witness(lines), False)
    assert (contents(verdict), findings(verdict)) == ([written], found)
    assert [doubt.other for doubt in verdict.blocks[0].doubts] == [seen]


def test_a_short_label_that_was_written_twice_goes_though_a_box_to_tick_has_ink():
    lines, box = [line("Female", 0, 4)], [line("ooo", 0)]
    blocks = [text("Female", [*box, *lines]), text("Female", [*box, *lines[:1]], BlockType.CAPTION)]
    verdict = judge(blocks, replace(witness(lines), ink=witness(lines, box).ink), True)
    assert (contents(verdict), findings(verdict)) == (["Female"], ["corrected"])


@pytest.mark.parametrize(("first", "added"), [("o", ""), ("ï", ""), ("니", "니 ")])
def test_a_bullet_that_the_pdf_maps_to_a_letter_is_not_added_but_a_syllable_is(first, added):
    lines = [line(f"{first} {TERM[0]}", 0)]
    assert contents(judge([text(TERM[0], lines)], witness(lines), True)) == [added + TERM[0]]


@pytest.mark.parametrize(("again", "stays"), [("if insured)", False), ("sure", True)])
def test_words_of_a_line_that_were_written_again_in_its_place_go(again, stays):
    lines, rule = [line("Member number (if insured)", 0)], [line("_" * 26, 0)]
    blocks = [text(lines[0].text, lines), text(again, [line(again, 0, 15)])]
    inked = replace(witness(lines), ink=witness(lines, rule, [line("o" * 26, 1)]).ink)
    assert contents(judge(blocks, inked, True)) == [lines[0].text] + [again] * stays


def test_a_doubled_block_does_not_take_the_lost_line_of_its_neighbour():
    ship = paragraph(["Harbour Delivery", "12 Ship Street", "Redmond WA, 98052"])
    bill = paragraph(["Harbour Finance", "40 Bill Street", "Redmond WA, 98052"], column=40)
    whole = [" ".join(own.text for own in address) for address in (ship, bill)]
    blocks = [
        text(whole[0], ship),
        text("Harbour Finance 40 Bill Street", bill),
        text(whole[0], ship),
    ]
    assert contents(judge(blocks, witness(ship, bill), True)) == whole


def test_much_invented_text_does_not_excuse_a_sentence_that_lies_on_a_rule():
    printed, rule = paragraph(["This certificate is no policy"]), line("_" * 40, 4)
    blocks = [
        text(printed[0].text, printed),
        text("Subject to no other terms", [rule]),
        text("All rights are reserved by the publisher of this volume", [line("_" * 40, 9)]),
    ]
    verdict = judge(blocks, replace(witness(printed), ink=Ink((*printed, rule))), True)
    assert doubts(verdict)[-2:] == [
        ("disputed", "Subject to no other terms", ""),
        ("corrected", "", blocks[2].content),
    ]
    assert verdict.flagged


@pytest.mark.parametrize("boxed", [True, False])
def test_an_entry_whose_dots_the_line_reader_lacks_is_right(boxed):
    entries = [("Annual", "20"), ("Supplier", "104"), ("Interest", "9")]
    printed = [grid([entry], row, (0, 50), source=READER) for row, entry in enumerate(entries)]
    blocks = [
        text("........".join(entry), own if boxed else ())
        for entry, own in zip(entries, printed, strict=True)
    ]
    verdict = judge(blocks, witness(*printed), False)
    assert (contents(verdict), findings(verdict)) == ([block.content for block in blocks], [])


def test_numbers_that_hang_outside_their_items_boxes_stay_with_them():
    items = [line(words, 2 * row, 8) for row, words in enumerate(CLAUSE[:2])]
    numbers = [line(f"{row + 1}.", 2 * row) for row in range(2)]
    blocks = [
        text(item.text, [item], BlockType.LIST_ITEM, marker=number.text)
        for item, number in zip(items, numbers, strict=True)
    ]
    verdict = judge(blocks, witness(items, numbers), True)
    assert ([block.marker for block in verdict.blocks], findings(verdict)) == (["1.", "2."], [])


def test_a_number_by_itself_that_the_pdf_does_not_have_is_disputed():
    lines = [line("2", 0), *paragraph(CLAUSE, 2)]
    with_a_logo = replace(witness(lines), ink=Ink((*lines, line("logo", 20))))
    verdict = judge([text("9", ()), text(WHOLE, ())], with_a_logo, True)
    assert "disputed" in findings(verdict)


def test_a_block_of_one_word_is_not_removed_because_the_line_reader_misread_it():
    seen = replace(line("emtex emxyga encoding", 0, source=READER), scores=(1, 0.8, 1))
    written = ["emtex", "emxvga", "encoding"]
    blocks = [text(own, [word]) for own, word in zip(written, seen.words, strict=True)]
    assert contents(judge(blocks, witness([seen]), True)) == written


def test_a_word_that_the_readers_have_in_different_places_is_doubted_and_not_doubled():
    seen = [line("Annual report of the board Harbour", 0, source=READER)]
    seen.append(line("Dues and fees for pilotage", 9, source=READER))
    written = ["Annual report of the board", "Dues and fees for Harbour pilotage"]
    blocks = [text(own, [over]) for own, over in zip(written, seen, strict=True)]
    verdict = judge(blocks, witness(seen), True)
    assert contents(verdict) == written
    assert [kind for kind, *_ in doubts(verdict)] == [DoubtKind.UNCERTAIN] * 2


def test_an_article_that_opens_a_typed_line_is_no_bullet():
    lines = [line("A copy of the file", 0)]
    verdict = judge([text("copy of the file", lines)], witness(lines), True)
    assert contents(verdict) == ["A copy of the file"]

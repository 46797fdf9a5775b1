import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from ocrserve.judge.layout import reading_order
from ocrserve.lines import decoding, detection, read_lines
from ocrserve.lines.formulas import looks_like_maths
from ocrserve.lines.look_alikes import with_look_alikes_marked
from ocrserve.lines.models import STEP, Steps, alphabet
from ocrserve.similarity import split_words
from tests.lines.pictures import SIZE, font, picture

PROSE = ["The committee will borrow 48,250 pounds.", "Bitte überweisen Sie -118,60 € (netto)."]
CJK = "Noto Sans CJK SC"


def texts(lines):
    return [line.text for line in lines if line.trusted]


def test_words_lie_on_their_ink_within_the_given_box():
    pixels = picture(PROSE[:1])
    (line,) = read_lines(np.dstack([pixels] * 3), (0.5, 0.25, 1.0, 0.75))
    assert [word.text for word in line.words] == split_words(PROSE[0])
    assert len(line.scores) == len(line.words) and min(line.scores) > 0.5

    def in_pixels(box):
        return (np.array(box) - (0.5, 0.25, 0.5, 0.25)) * 2 * (1100, 1500, 1100, 1500)

    rows, columns = np.nonzero(pixels < 128)
    ink = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert in_pixels(line.box) == pytest.approx(ink, abs=2.5)
    edges = [60 + font("DejaVu Sans").getlength(PROSE[0][:end]) for end in (26, 32)]
    assert in_pixels(line.words[4].box)[::2] == pytest.approx(edges, abs=4)


@pytest.mark.parametrize("damage", ["faded", "inverted", "tilted"])
def test_poor_scans_are_read_and_trusted(damage):
    pixels = picture(PROSE, size=(900, 300))
    if damage == "faded":
        noise = np.random.default_rng(0).normal(0, 8, pixels.shape)
        pixels = (cv2.GaussianBlur(pixels, (0, 0), 1) * 0.5 + 90 + noise).astype(np.uint8)
    elif damage == "inverted":
        pixels = ~pixels
    else:
        turn = cv2.getRotationMatrix2D((450, 150), 3, 1)
        pixels = cv2.warpAffine(pixels, turn, (900, 300), borderValue=255)
    assert texts(read_lines(pixels)) == PROSE


def test_cells_far_apart_are_separate_lines_in_their_places():
    lines = read_lines(picture([(60, 80, "Rope"), (900, 80, "3"), (900, 1400, "126.00")]))
    places = {line.text: (round(line.box[0], 1), round(line.box[1], 1)) for line in lines}
    assert places == {"Rope": (0.1, 0.1), "3": (0.8, 0.1), "126.00": (0.8, 0.9)}


def test_gaps_give_back_spaces_and_part_phrases():
    strip, best = np.full((48, 400), 255, np.uint8), np.zeros(400 // STEP, int)
    for letter, left in zip("abcde", (16, 40, 96, 120, 240), strict=True):
        strip[12:36, left : left + 20] = 0
        best[(left + 10) // STEP] = alphabet().index(letter)
    phrases = decoding.decode(strip, Steps(best, np.ones(len(best)), best))
    assert [(p.text, p.spans) for p in phrases] == [
        ("ab cd", ((16, 60), (96, 140))),
        ("e", ((240, 260),)),
    ]


def test_a_last_sign_that_is_named_late_keeps_its_ink():
    strip, best = np.full((48, 160), 255, np.uint8), np.zeros(160 // STEP, int)
    strip[12:36, 16:36] = strip[12:36, 52:72] = 0
    best[[3, 5, 9]] = [alphabet().index(character) for character in "4 €"]
    (phrase,) = decoding.decode(strip, Steps(best, np.ones(len(best)), best))
    assert (phrase.text, phrase.spans) == ("4 €", ((16, 36), (52, 72)))


@pytest.mark.parametrize(
    ("family", "foreign"),
    [
        ("DejaVu Sans", "Просим оплатить счёт до конца месяца"),
        ("DejaVu Sans", "Η επιτροπή του λιμανιού συνεδρίασε"),
        ("DejaVu Sans", "ועדת הנמל התכנסה ביום שלישי"),
        (CJK, "항만 위원회는 화요일에 모여 2026"),
    ],
)
def test_another_script_is_found_and_not_trusted(family, foreign):
    lines = read_lines(picture([*PROSE, (60, 180, foreign, family)]))
    assert texts(lines) == PROSE
    assert any(not line.trusted and line.box[1] > 0.115 for line in lines)


def test_look_alike_letters_are_not_trusted_among_lines_that_fail():
    russian = ["Просим оплатить задолженность", "ТЕКСТ АКТА", "Уважаемый Пётр Ильич"]
    lines = read_lines(picture(russian))
    assert len(lines) >= 3 and texts(lines) == []


def test_chinese_gets_no_spaces_and_a_box_for_each_character():
    text = "本期应付金额为人民币386,420.50元，请开具发票。"
    (line,) = read_lines(picture([text], CJK))
    assert (line.text, line.trusted) == (text, True)
    assert [word.text for word in line.words] == split_words(text)
    assert line.words[2].box[0] * 1100 == pytest.approx(60 + 2 * SIZE, abs=4)


def test_columns_are_read_downwards_from_the_right():
    columns = [
        "会议讨论了港口工程的预算和进度",
        "一致同意尽快开始施工并核对账号",
        "请各供应商于月底前开具发票",
    ]
    placed = [
        (900 - 55 * across, 100 + SIZE * down, character)
        for across, column in enumerate(columns)
        for down, character in enumerate(column)
    ]
    assert texts(reading_order(read_lines(picture(placed, CJK)), 1100 / 1500)) == columns


def test_a_line_longer_than_the_widest_strip_loses_nothing():
    text = " ".join(f"item {number} is due" for number in range(10, 28))
    lines = read_lines(picture([(20, 60, text)], size=(4200, 1400)))
    read = "".join(texts(sorted(lines, key=lambda line: line.box[0])))
    assert len(lines) > 1 and read.replace(" ", "") == text.replace(" ", "")


def test_bold_lines_are_marked():
    lines = read_lines(picture([(60, 30, "Terms of payment", "DejaVu Sans:bold"), *PROSE]))
    assert [line.bold for line in lines] == [True, False, False]


def test_the_detector_is_spared_blank_paper():
    framed = detection.frame(picture([(60, 60, "Logo"), (900, 1400, "Seal")]))
    assert max(framed.image.shape) <= 320


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (3, 5000), (400, 300)])
def test_plain_and_degenerate_pictures_have_no_lines(shape):
    assert read_lines(np.full(shape, 240, np.uint8)) == ()


def test_a_formula_and_its_scraps_are_not_trusted_but_the_text_beside_it_is():
    placed = [(60, 30, "The mean is given by"), (200, 110, "y = f(x) + g(z)"), (300, 160, "2n")]
    lines = read_lines(picture([*placed, (60, 400, "2n"), (450, 110, "1,250.00")], size=(700, 480)))
    assert sorted(texts(lines)) == ["1,250.00", "2n", "The mean is given by"]
    assert sum(line.maths and not line.trusted for line in lines) == 2


def test_a_radio_button_is_no_sure_letter():
    pixels = picture([(100, 40, "From a friend"), (400, 120, "Yes")], size=(600, 200))
    for centre in ((78, 57), (78, 137)):
        cv2.circle(pixels, centre, 11, 0, 2, cv2.LINE_AA)
    lines = [line for line in read_lines(pixels) if line.trusted]
    sure = [w.text for x in lines for w, score in zip(x.words, x.scores, strict=True) if score]
    assert sure == ["From", "a", "friend", "Yes"] and len(lines) == 2


@pytest.mark.parametrize(
    ("read", "mended", "unsure"),
    [
        ("サ一ビスの统ーと纳品", "サービスの统一と纳品", "统纳"),
        ("ユーザ一覧を検查する", "ユーザ一覧を検查する", "查"),
        ("统一检查", "统一检查", ""),
        ("十", "+", ""),
        ("二", "=", ""),
        ("十一", "十一", ""),
    ],
)
def test_japanese_look_alikes_are_mended_or_lose_their_score(read, mended, unsure):
    given = decoding.Phrase(read, (), (1.0,) * len(read), 0, 0, 1, 1, np.ones(len(read)), 0, 1.0)
    (phrase,) = with_look_alikes_marked([given])
    assert phrase.text == mended
    assert "".join(c for c, score in zip(mended, phrase.scores, strict=True) if not score) == unsure


def test_formulas_are_told_from_prices_and_prose():
    formulas = ["u(x) := sin(x)", "Fy = 2xyz;", "L - 3x", "a2 + b2 = c2", "∑ λi"]
    others = ["Total = 48,250", "p < 0.05", "2x Coffee - 4.50", "5 μg/ml", "http://a.b/?x=1&y=2"]
    assert [text for text in formulas + others if looks_like_maths(text)] == formulas


def test_very_large_print_is_read_as_one_line():
    page = Image.new("L", (1400, 400), 255)
    ImageDraw.Draw(page).text((40, 40), "days 7 is", font=font("DejaVu Sans", 170))
    assert texts(read_lines(np.asarray(page), (0, 0, 1, 1))) == ["days 7 is"]


@pytest.mark.parametrize("beside, kept", [(PROSE[0], False), ("委员会批准了合同", True)])
def test_a_lone_chinese_character_is_an_icon_unless_the_page_has_chinese_words(beside, kept):
    assert ("不" in texts(read_lines(picture([beside, "不"], CJK, (900, 300))))) is kept

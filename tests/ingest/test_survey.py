import io
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageDraw

from ocrserve.ingest import Target, files, pdf, surveying, views
from tests.ingest import sheets
from tests.ingest.helpers import (
    TARGET,
    add_scan,
    alike,
    dark_pixels,
    document,
    paragraph,
    saved,
    surveyed,
    text,
)

SIZE = (900, 640)
NOTICE = "Downloaded from the harbour archive by a registered reader, for private study only. "


def tilted(page, degrees):
    return page.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)


@pytest.mark.parametrize(("degrees", "turn"), [(2, 0), (-4, 0), (20, 90), (-35, 180)])
def test_a_tilted_scan_is_straightened(store, degrees, turn):
    survey = surveyed(store(tilted(sheets.prose(size=SIZE), degrees + turn), "TIFF"))
    assert survey.rotation == turn
    assert survey.tilt == pytest.approx(degrees, abs=0.25)
    inked = (survey.only_view.unread < 128).any(axis=1)
    assert np.count_nonzero(np.diff(inked)) > 20  # Bare rows part the lines again.


@pytest.mark.parametrize("degrees", [1, -1.3])
def test_a_slight_tilt_shows_in_short_lines_too(store, degrees):
    survey = surveyed(store(tilted(sheets.prose(size=(500, 900)), degrees), "TIFF"))
    assert survey.tilt == pytest.approx(degrees, abs=0.3)


@pytest.mark.parametrize("make", [sheets.prose, sheets.table, sheets.word, sheets.scenery])
def test_a_level_page_keeps_its_pixels(store, make):
    survey = surveyed(store(page := make(), "TIFF"))
    assert survey.tilt == 0
    assert survey.only_view.slice.image.convert("L") == page


def red_box(image):
    pixels = np.asarray(image).astype(int)
    rows, columns = (pixels[..., 0] - pixels[..., 1] > 128).nonzero()
    return np.divide((columns.min(), rows.min(), columns.max(), rows.max()), image.size * 2)


def test_boxes_map_back_to_the_upright_page(store):
    page = sheets.prose(size=SIZE).convert("RGB")
    ImageDraw.Draw(page).rectangle((700, 20, 800, 70), fill="red")
    page = page.rotate(8, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    survey = surveyed(store(page, "TIFF"))
    seen = survey.only_view.slice.image
    assert (survey.width, survey.height) == page.size
    assert survey.aspect == seen.width / seen.height
    assert survey.to_page(tuple(red_box(seen))) == pytest.approx(red_box(page), abs=0.005)


@pytest.mark.parametrize(("matrix", "turn"), [("1 0 0 1 20 40", 180), ("0 1 -1 0 20 40", 0)])
def test_a_long_typed_notice_does_not_decide_a_scans_rotation(store, matrix, turn):
    made = document(b"")
    add_scan(made, sheets.prose(lines=4).rotate(turn))
    notice = b"".join(text(NOTICE, (0, -9 * row), 8) for row in range(3))
    made.pages[0].contents_add(f"{matrix} cm ".encode() + notice)
    assert surveyed(store(saved(made))).rotation == turn


def test_a_stamp_on_a_tilted_scan_moves_with_it(store):
    made = document(b"")
    add_scan(made, sheets.prose(lines=12).rotate(3, fillcolor=255))
    made.pages[0].contents_add(text("EXHIBIT", (400, 100)))
    survey = surveyed(store(saved(made)))
    (line,) = survey.lines
    assert survey.tilt == pytest.approx(3, abs=0.3)
    assert dark_pixels(views.view(survey.drawing, line.box).slice.image) > 200
    assert survey.only_view.unread[int(0.7 * survey.height) :].min() > 200


def test_yellowed_paper_with_a_fibre_and_show_through_is_blank(store):
    back = sheets.prose(lines=20).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    page = sheets.speckled(Image.blend(Image.new("L", sheets.A4, 255), back, 0.06), 5, radius=2)
    ImageDraw.Draw(page).line([(400, 500), (412, 496), (421, 497)], fill=110, width=2)
    browning = np.linspace((0.93, 0.8, 0.62), (0.89, 0.86, 0.78), page.width)
    yellowed = Image.fromarray((np.asarray(page)[..., None] * browning).astype(np.uint8))
    assert surveyed(store(yellowed, "JPEG")).parts == ()


def overlap(one, other):
    return all(max(one[i], other[i]) < min(one[i + 2], other[i + 2]) for i in (0, 1))


def holds(part, box):
    return part[0] <= box[0] and part[1] <= box[1] and box[2] <= part[2] and box[3] <= part[3]


def test_a_drawings_notes_are_read_in_enlarged_parts(store):
    places = [(200, 2200), (1650, 1200), (3000, 150)]
    notes = b"".join(text("Bolts are grade 8.8, tightened to 210 Nm", at, 8) for at in places)
    survey = surveyed(store(saved(document(b"20 20 3330 2344 re S " + notes, size=(3370, 2384)))))
    assert len(survey.parts) == len(survey.lines) == 3
    assert survey.only_view is None
    for line in survey.lines:
        (part,) = (part for part in survey.parts if holds(part, line.box))
        view = views.view(survey.drawing, part)
        assert max(view.slice.image.size) <= TARGET.side
        assert view.slice.height / (view.slice.bottom - view.slice.top) * 8 / 2384 > 11
        assert dark_pixels(view.slice.image) > 200
        assert view.unread is None


def test_a_scanned_broadsheet_is_cut_between_columns_and_lines(store):
    column = sheets.prose(2, size=(1000, 1400))
    page = Image.new("L", (4000, 5600), 255)
    for left in range(0, 4000, 1000):
        for top in range(0, 5600, 1400):
            page.paste(column, (left, top))
    survey = surveyed(store(page, "TIFF"))
    assert 4 <= len(survey.parts) <= 16
    assert not any(overlap(*pair) for pair in combinations(survey.parts, 2))
    assert survey.parts[1][0] < 0.1  # Down the first columns before the next.
    for part in survey.parts[:2]:
        pixels = np.asarray(views.view(survey.drawing, part).slice.image.convert("L"))
        assert min(pixels[[0, -1]].min(), pixels[:, [0, -1]].min()) > 128


def test_a_poster_with_large_print_stays_whole(store):
    survey = surveyed(store(saved(document(b"4 0 0 4 0 0 cm " + paragraph(), size=(2384, 3370)))))
    assert survey.parts == ((0, 0, 1, 1),)


def count_calls(monkeypatch, owner, *names):
    calls = []
    for name in names:
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, real=real: calls.append(1) or real(*a))
    return calls


@pytest.mark.parametrize("kept", [True, False])
def test_views_come_from_the_kept_pixels_or_else_are_drawn_again(
    store, monkeypatch, tmp_path, kept
):
    drawn = count_calls(monkeypatch, pdf.PdfFile, "picture", "region")
    (path := tmp_path / "pixels").touch()
    made = document(paragraph(20))
    made.pages[0].Rotate = 90
    survey = surveying.survey(store(saved(made)), 1, TARGET, None, path)
    if not kept:
        path.unlink()
    whole = survey.only_view.slice.image
    halves = views.split(survey.drawing, (0, 0, 1, 1))
    upper = views.view(survey.drawing, halves[0]).slice
    (figure,) = views.figures(survey.drawing, [halves[0]], None)
    assert len(halves) == 2
    assert alike(upper.image, whole.crop((0, 0, upper.width, upper.height)))
    assert alike(Image.open(io.BytesIO(figure)), upper.image)
    assert len(drawn) == (1 if kept else 4)


def test_the_models_input_and_the_witness_can_each_be_left_out(store):
    source = store(saved(document(paragraph())))
    fast, unchecked = surveyed(source, model_input=False), surveyed(source, witness=False)
    assert (len(fast.lines), fast.only_view.slice.image) == (8, None)
    assert (unchecked.lines, unchecked.only_view.unread) == ((), None)
    assert dark_pixels(unchecked.only_view.slice.image)


def test_without_its_layer_all_of_a_page_is_unread(store):
    survey = surveyed(store(saved(document(paragraph())))).without_layer()
    assert survey.lines == ()
    assert views.view(survey.drawing, survey.parts[0]).unread.min() < 128


def test_documents_that_take_turns_stay_open_within_a_memory_limit(store, monkeypatch):
    sources = [store(saved(document(text(), text()))) for _ in range(64)]
    opened = count_calls(monkeypatch, pdf, "_unlock")
    for number in (1, 2):
        for source in sources:
            surveying.survey(source, number, Target(200), 0, witness=False)
    assert len(opened) == len(sources)
    monkeypatch.setattr(files, "MAX_HELD_BYTES", 3 * files.opened(sources[-1]).held_bytes)
    files.opened(sources[0])
    assert len(files._open) <= 3


def test_a_slide_is_not_tilted_for_the_picture_behind_its_text(store):
    made = document(b"")
    add_scan(made, sheets.prose(lines=3).rotate(5, fillcolor=255))
    made.pages[0].contents_add(b"1 0 0 1 0 -250 cm " + paragraph(20))
    survey = surveyed(store(saved(made)))
    assert (survey.tilt, len(survey.lines)) == (0, 20)
    assert survey.only_view.unread is not None

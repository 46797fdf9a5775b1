"""What a worker does with a page: draw it, check it, turn it upright and slice it."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageStat

from ocrserve.document import Box, PageWarning
from ocrserve.errors import OcrError, PageError
from ocrserve.ingest import files, slicing
from ocrserve.ingest.blank import is_blank
from ocrserve.ingest.ink import Ink
from ocrserve.ingest.ink_map import InkMap
from ocrserve.ingest.orientation import find_rotation
from ocrserve.ingest.picture import DAMAGED_PAGE, Picture
from ocrserve.ingest.raster import Raster, Slice, Source, SourceInfo, Target
from ocrserve.ingest.slicing import Region
from ocrserve_vllm.preprocess import engine_input

TRUSTED_CHARACTERS = 200
"""Fewer characters in a PDF's text layer may be a stamp on a scan that lies another way."""
SPARSE_SHARE = 0.002
FADED_RANGE = 48
LEVELS = 256
MIN_SLICE_SIDE = 64
MAX_SLICE_ASPECT = 8
MAX_SQUEEZE = 2
LETTERS_PER_SHAPE, LETTERS_PER_SQUARE = 1.5, 4
"""In an upright shape, and in each further length of its height; both on the high side."""
JPEG_QUALITY = 88
MAX_JPEG_SIDE = 65_000
TURNS = {
    90: Image.Transpose.ROTATE_270,
    180: Image.Transpose.ROTATE_180,
    270: Image.Transpose.ROTATE_90,
}

TOO_LONG = PageWarning(
    "page_too_long", "The page is too long to be read at full resolution. Send it in parts."
)


def inspect(source: Source) -> SourceInfo:
    file = files.opened(source)
    return SourceInfo(file.kind, file.page_count)


def rasterise(
    source: Source, number: int, target: Target, rotation: int | None = None, split: bool = False
) -> Raster:
    picture = _picture(source, number, target)
    layer, warnings = picture.layer, picture.warnings
    typeset = layer.inked >= TRUSTED_CHARACTERS
    blank, survey = False, None
    if not typeset:
        survey = _survey(picture.image)
        blank = not layer.inked and is_blank(picture.image, survey)
        sparse = blank or np.count_nonzero(survey.mask) < SPARSE_SHARE * survey.mask.size
        if sparse and (damage := files.opened(source).damage(number)) and damage not in warnings:
            warnings += (damage,)
    if blank:
        for warning in warnings:
            if warning.code == DAMAGED_PAGE:
                raise PageError("unreadable_page", warning.message)
    if rotation is None:
        rotation = 0 if blank else _rotation(picture, survey)
    image = _turn(picture.image, rotation)
    if survey and not blank and np.ptp(survey.grey) < FADED_RANGE:
        image, survey = _at_full_contrast(image), None
    regions = [] if blank else _regions(image, None if rotation else survey, target, split)
    longest = MAX_SQUEEZE * slicing.slice_height(image.width, target.side)
    if any(region.bottom - region.top > longest for region in regions):
        warnings += (TOO_LONG,)
    slices = tuple(_slice(image, region, target) for region in regions)
    return Raster(
        *image.size, rotation, slices, InkMap.of(image), layer.text, warnings, picture.dpi
    )


def _rotation(picture: Picture, survey: Ink | None) -> int:
    """A text layer is taken at its word that a page is upright; to turn it, the pixels go first."""
    stated = picture.layer.rotation if picture.layer.inked >= TRUSTED_CHARACTERS else None
    found = 0 if stated == 0 else find_rotation(survey or _survey(picture.image))
    return (stated or 0) if found is None else found


def _at_full_contrast(image: Image.Image) -> Image.Image:
    """One stretch for all channels, so that ink which differs only in hue is kept."""
    used = np.flatnonzero(np.reshape(image.histogram(), (-1, LEVELS)).any(axis=0))
    table = np.interp(np.arange(LEVELS), used[[0, -1]], (0, LEVELS - 1)).round().astype(int)
    return image.point(table.tolist() * len(image.getbands()))


def _regions(image: Image.Image, survey: Ink | None, target: Target, split: bool) -> list[Region]:
    whole = [Region(0, 0, *image.size)]
    if not split and not slicing.is_strip(*image.size, target.side):
        return whole
    parts = slicing.regions(survey or _survey(image), target.side, split)
    return [part for part in parts if _has_ink(image.crop(part))] or whole


def upright_page(source: Source, number: int, target: Target, rotation: int) -> Image.Image:
    """The whole page in RGB, as `rasterise` saw it. For workers only."""
    return _turn(_picture(source, number, target).image, rotation).convert("RGB")


def page_dpi(source: Source, number: int, target: Target) -> float | None:
    """The resolution of `upright_page`; None if the file gives no plausible one."""
    return _picture(source, number, target).dpi


def crop(
    source: Source,
    number: int,
    target: Target,
    rotation: int,
    boxes: Sequence[Box],
    max_side: int | None,
) -> list[bytes]:
    page = upright_page(source, number, target, rotation)
    crops = []
    for box in boxes:
        image = _cut(page, box)
        image.thumbnail((min(max_side or MAX_JPEG_SIDE, MAX_JPEG_SIDE),) * 2)
        stream = io.BytesIO()
        image.save(stream, "JPEG", quality=JPEG_QUALITY)
        crops.append(stream.getvalue())
    return crops


def most_letters(source: Source, number: int, target: Target, rotation: int, box: Box) -> int:
    page = upright_page(source, number, target, rotation)
    shapes = Ink(np.asarray(_cut(page, box).convert("L")), step=1).shapes
    # Letters run together in joined scripts and coarse scans, so a wide shape counts as several.
    beyond_one = np.maximum(shapes.width / shapes.height - 1, 0)
    return int(LETTERS_PER_SHAPE * (1 + LETTERS_PER_SQUARE * beyond_one).sum())


def _cut(page: Image.Image, box: Box) -> Image.Image:
    (left, right), (top, bottom) = _span(box[::2], page.width), _span(box[1::2], page.height)
    return page.crop((left, top, right, bottom))


def _span(fractions: Sequence[float], length: int) -> tuple[int, int]:
    """At least one pixel, within the page."""
    start = min(max(math.floor(min(fractions) * length), 0), length - 1)
    return start, min(max(math.ceil(max(fractions) * length), start + 1), length)


def _picture(source: Source, number: int, target: Target) -> Picture:
    try:
        file = files.opened(source)
        if not 1 <= number <= file.page_count:
            raise PageError("unreadable_page", f"The file has only {file.page_count} pages.")
        return file.picture(number, target.side)
    except OcrError as error:
        raise PageError(error.code, error.detail) from None


def _survey(image: Image.Image) -> Ink:
    return Ink(np.asarray(image.convert("L")))


def _has_ink(image: Image.Image) -> bool:
    return not is_blank(image, _survey(image))


def _turn(image: Image.Image, rotation: int) -> Image.Image:
    return image.transpose(TURNS[rotation]) if rotation else image


def _slice(page: Image.Image, region: Region, target: Target) -> Slice:
    image = page if region == (0, 0, *page.size) else page.crop(region)
    left, top = region.left, region.top
    least = max(MIN_SLICE_SIDE, min(max(image.size), 2 * target.side) // MAX_SLICE_ASPECT)
    if min(image.size) < least:
        paper = tuple(ImageStat.Stat(image).median)
        padded = Image.new(image.mode, (max(image.width, least), max(image.height, least)), paper)
        across, down = (padded.width - image.width) // 2, (padded.height - image.height) // 2
        padded.paste(image, (across, down))
        image, left, top = padded, left - across, top - down
    return Slice(
        top=top / page.height,
        bottom=(top + image.height) / page.height,
        width=image.width,
        height=image.height,
        image=engine_input(image) if target.views else image.convert("RGB"),
        left=left / page.width,
        right=(left + image.width) / page.width,
    )

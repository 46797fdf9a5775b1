"""Image files: their frames as pages."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from PIL import ImageFile as PillowFile
from PIL.ExifTags import Base as Tag

from ocrserve.document import PageWarning
from ocrserve.errors import ImageTooLarge, OcrError, PageError, UnreadableDocument
from ocrserve.ingest import tiff
from ocrserve.ingest.geometry import Region
from ocrserve.ingest.picture import DAMAGED_PAGE, Picture, budget_scale
from ocrserve.ingest.pixels import flatten

ORDINARY_PIXELS = 13_000_000
"""A 300 dpi scan or a phone's photo reaches the model's preprocessing untouched."""
OVERSAMPLING = 1.5
"""A larger image keeps this many times the model's resolution, so that it loses nothing."""
PLAUSIBLE_DPI = (30, 4800)
PIXEL_ASPECTS = (1.1, 3.1)
"""Pixels less oblong than this are left alone; more oblong ones are a mistake in the file."""
PAPER_ASPECTS = (1.25, 1.5)
ANIMATED_KINDS = ("gif", "png", "webp", "avif")
EXIF_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)

TRUNCATED = PageWarning(
    DAMAGED_PAGE, "The image is damaged or cut short, and was not drawn in full. Send it again."
)
ANIMATION = PageWarning(
    "frames_ignored",
    "Only the first frame of this animation was read. Send pages as a PDF or a TIFF.",
)

_max_pixels = math.inf


def limit_pixels(max_pixels: int) -> None:
    """Sets this process's limit on a frame."""
    global _max_pixels
    _max_pixels = max_pixels
    # Pillow refuses at twice its limit, also where a format allocates while it is being opened.
    Image.MAX_IMAGE_PIXELS = math.ceil(max_pixels / 2)


class ImageFile:
    """Holds nothing open: a frame is decoded from scratch, so none inherits another's state."""

    held_bytes = 0

    def __init__(self, path: Path, kind: str) -> None:
        self.kind = kind
        self._path = path
        self._frames = [0]
        try:
            if kind == "tiff":
                self._frames = tiff.page_offsets(path)
            with self._frame(0) as image:
                if kind == "heic":
                    self._frames = list(range(getattr(image, "n_frames", 1)))
        except (OcrError, ImportError):
            raise
        except Exception as error:  # Decoders raise all sorts.
            if len(self._frames) <= 1:
                raise UnreadableDocument(self._damaged("file")) from error
        self.page_count = len(self._frames)

    def close(self) -> None:
        """There is nothing to close."""

    def picture(self, number: int, side: int, witness: bool = False) -> Picture:
        try:
            try:
                return self._decode(number - 1, side)
            except (OSError, SyntaxError):
                with _lenient():
                    return self._decode(number - 1, side, TRUNCATED)
        except OcrError:
            raise
        except Exception as error:
            raise PageError("unreadable_page", self._damaged("image")) from error

    def region(self, number: int, size: tuple[int, int], region: Region) -> Image.Image:
        """A part of the page as it is at this size."""
        image = self.picture(number, max(size)).image
        scales = (image.width / size[0], image.height / size[1]) * 2
        left, top, right, bottom = (edge * s for edge, s in zip(region, scales, strict=True))
        box = left, top, min(right, image.width), min(bottom, image.height)
        return image.resize(region.size, Image.Resampling.BICUBIC, box)

    def damage(self, number: int) -> None:
        """Decoding has reported all that can be known."""

    def _damaged(self, what: str) -> str:
        return (
            f"This {self.kind.upper()} {what} is damaged, or uses a coding that is not supported. "
            "Save it again, as a PNG or a PDF."
        )

    @contextlib.contextmanager
    def _frame(self, index: int) -> Iterator[Image.Image]:
        """The frame with only its header read, checked against the limit."""
        position = self._frames[index]
        if self.kind == "heic":
            import pillow_heif  # Large, and seldom needed.

            pillow_heif.register_heif_opener(thumbnails=False, decode_threads=1)
        is_tiff = self.kind == "tiff"
        with tiff.PageReader(self._path, position) if is_tiff else self._path.open("rb") as file:
            try:
                name = "HEIF" if self.kind == "heic" else self.kind.upper()
                with _lenient():  # Towards oversized or damaged metadata.
                    image = Image.open(file, formats=[name])
                if self.kind == "heic":
                    image.seek(position)
                if image.width * image.height > _max_pixels:
                    raise Image.DecompressionBombError
                yield image
            except Image.DecompressionBombError:
                raise ImageTooLarge(
                    f"The image has more than {_max_pixels / 1e6:g} megapixels. "
                    "Scale it down, or raise OCRSERVE_MAX_MEGAPIXELS."
                ) from None

    def _decode(self, index: int, side: int, *warnings: PageWarning) -> Picture:
        with self._frame(index) as frame:
            if self.kind in ANIMATED_KINDS and getattr(frame, "is_animated", False):
                warnings += (ANIMATION,)
            tags = getattr(frame, "tag_v2", {})
            # Pillow applies a TIFF's orientation itself, to the size and pixels but not the dpi.
            turned = tags.get(Tag.Orientation) in SIDEWAYS
            white_is_zero = tags.get(Tag.PhotometricInterpretation) == 0
            size, dpi = _output_size(frame, side, turned)
            full_scale = max(frame.size) / max(size)
            frame.draft(None, size)
            frame.load()
            orientation = None if self.kind == "tiff" else _orientation(frame)
            image = flatten(frame, white_is_zero)
        if image.size != size:
            image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
        if orientation in EXIF_TRANSPOSES:
            image = image.transpose(EXIF_TRANSPOSES[orientation])
        image = image.copy() if image is frame else image  # Without the decoder and its tags.
        image.info = {}  # Nothing downstream may apply the orientation again.
        return Picture(np.asarray(image), dpi, warnings=warnings, full_scale=full_scale)


@contextlib.contextmanager
def _lenient() -> Iterator[None]:
    before, PillowFile.LOAD_TRUNCATED_IMAGES = PillowFile.LOAD_TRUNCATED_IMAGES, True
    try:
        yield
    finally:
        PillowFile.LOAD_TRUNCATED_IMAGES = before


def _orientation(image: Image.Image) -> int | None:
    try:
        return int(image.getexif()[Tag.Orientation])
    except Exception:  # Broken metadata is no reason to lose the pixels.
        return None


def _resolution(image: Image.Image) -> tuple[float, float]:
    """Pixels per unit of length, across and down; (1, 1) where the file does not say."""
    for name in ("dpi", "resolution", "aspect", "jfif_density"):
        with contextlib.suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
            across, down = map(float, image.info[name])
            if 0 < across < math.inf and 0 < down < math.inf:
                return across, down
    return 1, 1


def _output_size(
    image: Image.Image, side: int, turned: bool
) -> tuple[tuple[int, int], float | None]:
    """The size with square pixels, shrunk if far beyond the model's budget; and its dpi."""
    across, down = _resolution(image)[:: -1 if turned else 1]
    finer = max(across, down)
    width, height = image.width * finer / across, image.height * finer / down
    # A converter that made the pixels square may have kept the fax's resolution.
    square_already = (
        PAPER_ASPECTS[0] < image.height / image.width < PAPER_ASPECTS[1] < (height / width)
    )
    if square_already or not PIXEL_ASPECTS[0] < finer / min(across, down) < PIXEL_ASPECTS[1]:
        width, height = image.size
    scale = 1.0
    if width * height > ORDINARY_PIXELS:
        scale = min(scale, budget_scale(width, height, OVERSAMPLING * side))
    has_dpi = "dpi" in image.info and PLAUSIBLE_DPI[0] <= finer <= PLAUSIBLE_DPI[1]
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return size, finer * scale if has_dpi else None

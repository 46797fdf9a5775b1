"""What `format=pdf` costs, with `mode=fast`: `python -m benchmarks.searchable [FAX.tif ...]`.

It gives the time for one page of ever longer PDFs, and the size of a fax before and after.
"""

import argparse
import io
import random
import tempfile
import time
from pathlib import Path

import psutil
from PIL import Image

from tests.support.documents import as_png, pdf, text_page
from tests.support.servers import ServerProcess

LENGTHS = (2_500, 5_000, 10_000, 20_000)
FAX_PIXELS, FAX_DPI = (1728, 1146), (204, 98)
FAX_LINES, FAX_LINE_WORDS = 40, 11
WORDS = "the ferry leaves north pier at seven with forty passengers and twelve bicycles"


def cpu_seconds(server: ServerProcess) -> float:
    processes = [psutil.Process(server.process.pid), *server.children()]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def searchable(server: ServerProcess, file: bytes, pages: str = "all") -> bytes:
    options = {"format": "pdf", "mode": "fast", "pages": pages}
    return server.client.post("/ocr", params=options, content=file).raise_for_status().content


def typed_pdf(length: int) -> bytes:
    return pdf([text_page([f"This is page {number + 1}"]) for number in range(length)])


def generated_fax() -> bytes:
    """A full page of text, at a fax machine's standard resolution."""
    rng = random.Random(0)
    lines = [" ".join(rng.choices(WORDS.split(), k=FAX_LINE_WORDS)) for _ in range(FAX_LINES)]
    page = Image.open(io.BytesIO(as_png(pdf([text_page(lines)]), scale=3))).resize(FAX_PIXELS)
    file = io.BytesIO()
    page.convert("1", dither=Image.Dither.NONE).save(
        file, "TIFF", compression="group4", dpi=FAX_DPI
    )
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faxes", nargs="*", type=Path)
    faxes = {"generated fax": generated_fax()}
    faxes |= {path.name: path.read_bytes() for path in parser.parse_args().faxes}
    with tempfile.TemporaryDirectory() as folder, ServerProcess(Path(folder)) as server:
        searchable(server.wait_ready(), typed_pdf(2), "1")  # Loads the workers' libraries.
        for length in LENGTHS:
            file = typed_pdf(length)
            started, used = time.monotonic(), cpu_seconds(server)
            result = searchable(server, file, str(length // 2))
            print(
                f"one page of {length:6,}: {cpu_seconds(server) - used:5.2f} s of CPU, "
                f"{time.monotonic() - started:5.2f} s in all, {len(result):,} bytes"
            )
        for name, fax in faxes.items():
            size = len(searchable(server, fax))
            print(f"{name}: {len(fax):,} bytes became {size:,} ({size / len(fax):.2f} times)")


if __name__ == "__main__":
    main()

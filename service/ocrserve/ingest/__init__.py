"""From an uploaded file to the images that the model reads, in worker processes."""

from ocrserve.ingest.ingestor import Ingestor
from ocrserve.ingest.ink_map import InkMap
from ocrserve.ingest.pages import page_dpi, upright_page
from ocrserve.ingest.pdf import open_pdf
from ocrserve.ingest.raster import Raster, Slice, Source, SourceInfo, Target
from ocrserve.ingest.survey import Survey, View

__all__ = [
    "Ingestor",
    "InkMap",
    "Raster",
    "Slice",
    "Source",
    "SourceInfo",
    "Survey",
    "Target",
    "View",
    "open_pdf",
    "page_dpi",
    "upright_page",
]

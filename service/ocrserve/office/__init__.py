"""Office files to PDF, through a confined LibreOffice."""

from ocrserve.office.kinds import MEDIA_TYPES, SUFFIXES, may_be_office
from ocrserve.office.service import Office, problem

__all__ = ["MEDIA_TYPES", "SUFFIXES", "Office", "may_be_office", "problem"]

"""What can go wrong while the model writes. The judge finds what is wrong with what it wrote."""

from enum import StrEnum

from ocrserve.document import PageWarning


class Fault(StrEnum):
    LOOP = "loop"
    TOKEN_LIMIT = "token_limit"
    NO_TEXT = "no_text"
    TIMEOUT = "page_timeout"

    @property
    def warning(self) -> PageWarning:
        return PageWarning(self.value, _MESSAGES[self])


_MESSAGES = {
    Fault.LOOP: "The model began to repeat itself, so text after that point may be missing. "
    "Try mode=plain, or send the page in parts.",
    Fault.TOKEN_LIMIT: "The page has more text than the model can write, so its end may be "
    "missing. Send the page in parts.",
    Fault.NO_TEXT: "No text was read in the page, or in a part of it that has ink. "
    "If it is not just a picture, check its rotation and resolution.",
    Fault.TIMEOUT: "The page was not finished in time. "
    "Send it again, or raise OCRSERVE_PAGE_TIMEOUT.",
}

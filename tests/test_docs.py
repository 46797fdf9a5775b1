"""The manual names everything that a user can set or meet, and its links lead somewhere."""

import re

from ocrserve.errors import OcrError
from ocrserve.judge import Finding
from ocrserve.options import Options
from ocrserve.pipeline.faults import Fault
from ocrserve.settings import Settings
from tests.support.servers import ROOT


def missing(page, names):
    text = (ROOT / "docs" / page).read_text()
    return [name for name in names if f"`{name}`" not in text]


def test_every_setting_option_and_error_is_documented():
    flags = ["--" + name.replace("_", "-") for name in Settings.model_fields]
    codes = [error.code for error in OcrError.__subclasses__()]
    assert missing("settings.md", flags) == []
    assert missing("api.md", Options.model_fields) == []
    assert missing("errors.md", [*codes, *Fault, *Finding]) == []


def test_links_between_pages():
    broken = [
        (page.name, target)
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\(((?:\.\./)?[\w/.-]+\.md)[)#]", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert broken == []

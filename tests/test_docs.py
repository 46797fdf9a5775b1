"""The manual names everything that a user can set or meet, and all that it names exists."""

import re

import pytest

from ocrserve.errors import OcrError
from ocrserve.judge import Finding
from ocrserve.options import Format, Options
from ocrserve.pipeline.faults import Fault
from ocrserve.settings import Settings
from tests.support.servers import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def missing(page, names):
    text = (ROOT / "docs" / page).read_text()
    return [name for name in names if f"`{name}`" not in text]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def links(page):
    """Each link within the repository, as its file and its anchor."""
    for path, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"\]\(.*?\)", "", prose(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_setting_option_and_error_is_documented():
    flags = ["--" + name.replace("_", "-") for name in Settings.model_fields]
    codes = [error.code for error in OcrError.__subclasses__()]
    assert missing("settings.md", flags) == []
    assert missing("api.md", Options.model_fields) == []
    assert missing("formats.md", Format) == []
    assert missing("errors.md", [*codes, *Fault, *Finding]) == []


def test_every_warning_in_the_source_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "service").rglob("*.py"))
    codes = set(re.findall(r'Page(?:Warning|Error)\(\s*"(\w+)"', source))
    assert "missing_fonts" in codes
    assert missing("errors.md", codes) == []


def test_numeric_defaults_are_the_real_ones():
    text = (ROOT / "docs/settings.md").read_text()
    documented = {
        flag.replace("-", "_"): default
        for flags, defaults in re.findall(r"^\| (`--.*?) \| (.*?) ?\|", text, re.M)
        for flag, default in zip(
            re.findall(r"--([\w-]+)", flags), defaults.split(", "), strict=False
        )
    }
    for name, field in Settings.model_fields.items():
        if type(field.default) in (int, float):
            assert documented[name].split()[0] == str(field.default), name


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@each_page
def test_the_programs_that_a_page_names_exist(page):
    for name in re.findall(r"\b(?:benchmarks|examples)(?:[/.]\w+)+", page.read_text()):
        assert (ROOT / f"{name.removesuffix('.py').replace('.', '/')}.py").exists()


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == {README}

import asyncio
import ctypes
import os
import select
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pypdfium2
import pytest
from PIL import Image

from ocrserve.errors import StartupError, UnreadableDocument, UnsupportedType
from ocrserve.office import Office, confined, problem
from ocrserve.settings import Settings
from tests.office import samples
from tests.office.samples import docx, odf, paragraph

pytestmark = pytest.mark.skipif(bool(reason := problem()), reason=str(reason))

TEXT = "Harbour dues"
MODERN = {
    "docx": docx(paragraph(TEXT)),
    "xlsx": samples.xlsx(TEXT),
    "odt": odf("text", f"<text:p>{TEXT}</text:p>"),
    "odp": samples.odp(TEXT),
}
IN_OPEN = 0x20


async def in_this_process(function, *arguments):
    return function(*arguments)


def office_with(**settings):
    return Office(Settings(**{"office": True} | settings), in_this_process)


@pytest.fixture
def upload(tmp_path):
    (tmp_path / "spool").mkdir()
    return tmp_path / "spool" / "upload"


@pytest.fixture
def convert(upload):
    def convert(content, **settings):
        upload.write_bytes(content)
        try:
            asyncio.run(office_with(**settings).convert(upload))
        finally:
            assert list(upload.parent.iterdir()) == [upload]
            # Earlier tests may have left zombies, which have no command line.
            commands = (child.as_dict(["cmdline"], ()) for child in psutil.Process().children())
            assert not any(confined.__file__ in each["cmdline"] for each in commands)
        with pypdfium2.PdfDocument(upload) as pdf:
            return "".join(page.get_textpage().get_text_range() for page in pdf)

    return convert


@pytest.mark.parametrize("kind", MODERN)
def test_each_kind_becomes_a_pdf(convert, kind):
    assert TEXT in convert(MODERN[kind])


@pytest.mark.parametrize(
    ("kind", "made_from"),
    {
        "doc": "docx",
        "rtf": "docx",
        "xls": "xlsx",
        "ods": "xlsx",
        "ppt": "odp",
        "pptx": "odp",
    }.items(),
)
def test_so_do_their_kin(convert, tmp_path, kind, made_from):
    (original := tmp_path / f"original.{made_from}").write_bytes(MODERN[made_from])
    content = samples.saved_as(original, kind)
    assert asyncio.run(office_with().kind_of(original.with_suffix(f".{kind}"))) == kind
    assert TEXT in convert(content)


@pytest.fixture
def server():
    """A loopback socket of our own. It is readable once anything has connected to it."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


@contextmanager
def watching(*paths):
    """A descriptor that is readable once one of the files has been opened."""
    libc = ctypes.CDLL(None)
    with os.fdopen(libc.inotify_init(), "rb") as events:
        assert all(libc.inotify_add_watch(events.fileno(), bytes(p), IN_OPEN) > 0 for p in paths)
        yield events


def touched(*descriptors):
    return select.select(descriptors, [], [], 0)[0]


def linking_docx(pictures, texts):
    return docx(paragraph(TEXT), pictures)


def linking_odt(pictures, texts):
    frames = (
        '<text:p><draw:frame svg:width="2cm" svg:height="2cm">'
        f'<draw:image xlink:href="{url}" xlink:type="simple"/></draw:frame></text:p>'
        for url in pictures
    )
    sections = (
        f'<text:section text:name="s{index}"><text:section-source xlink:href="{url}" '
        'text:filter-name="Text"/><text:p/></text:section>'
        for index, url in enumerate(texts)
    )
    return odf("text", f"<text:p>{TEXT}</text:p>{''.join([*frames, *sections])}")


def linking_xlsx(pictures, texts):
    return samples.xlsx(TEXT, *(f'=_xlfn.WEBSERVICE("{url}")' for url in texts))


@pytest.mark.parametrize("linking", [linking_docx, linking_odt, linking_xlsx])
def test_no_link_is_followed(convert, tmp_path, server, linking):
    Image.new("RGB", (9, 9), "red").save(picture := tmp_path / "private.png")
    (note := tmp_path / "private.txt").write_text("Private words")
    url = f"http://127.0.0.1:{server.getsockname()[1]}"
    content = linking([picture.as_uri(), f"{url}/a.png"], [note.as_uri(), f"{url}/a.txt"])
    with watching(picture, note) as opened:
        text = convert(content)
        assert not touched(opened, server)
    assert TEXT in text and "Private" not in text


def test_an_unconfined_libreoffice_does_follow_such_a_link(tmp_path):
    Image.new("RGB", (9, 9), "red").save(picture := tmp_path / "private.png")
    (document := tmp_path / "linking.docx").write_bytes(linking_docx([picture.as_uri()], []))
    with watching(picture) as opened:
        samples.saved_as(document, "pdf")
        assert touched(opened)


def test_the_confinement_holds_whatever_libreoffice_does(tmp_path, upload, server):
    (private := tmp_path / "private.txt").write_text("Private words")
    trial = f"""
import confined, pathlib, socket, subprocess
confined.confine(pathlib.Path({str(upload / "program")!r}), 1 << 30)
for step in (
    lambda: open("own", "w"),
    lambda: open({str(private)!r}),
    lambda: open({str(tmp_path / "new")!r}, "w"),
    lambda: socket.socket().connect({server.getsockname()!r}),
    lambda: subprocess.run(["/bin/true"]),
):
    try:
        print(step() and "allowed")
    except PermissionError:
        print("refused")
"""
    path = {"PYTHONPATH": str(Path(confined.__file__).parent)}
    said = subprocess.check_output([sys.executable, "-c", trial], cwd=upload.parent, env=path)
    assert said.split() == [b"allowed", *[b"refused"] * 4]


def test_no_macro_runs(convert):
    on_load = (
        "<office:scripts><office:event-listeners>"
        '<script:event-listener script:language="ooo:script" script:event-name="dom:load" '
        'xlink:href="vnd.sun.star.script:Standard.Own.Main?language=Basic&amp;location=document"/>'
        "</office:event-listeners></office:scripts>"
    )
    library = 'xmlns:library="http://openoffice.org/2000/library"'
    basic = {
        "Basic/script-lc.xml": f"<library:libraries {library}>"
        '<library:library library:name="Standard" library:link="false"/></library:libraries>',
        "Basic/Standard/script-lb.xml": f'<library:library {library} library:name="Standard">'
        '<library:element library:name="Own"/></library:library>',
        "Basic/Standard/Own.xml": '<script:module xmlns:script="http://openoffice.org/2000/script" '
        'script:name="Own" script:language="StarBasic">'
        'Sub Main\nThisComponent.Text.String = "The macro ran"\nEnd Sub</script:module>',
    }
    assert convert(odf("text", f"<text:p>{TEXT}</text:p>", on_load, basic)).strip() == TEXT


@pytest.mark.parametrize(
    ("content", "settings", "error", "remedy"),
    [
        (MODERN["docx"], {"office": False}, UnsupportedType, "DOCX.*OCRSERVE_OFFICE=true"),
        (MODERN["docx"], {"office_timeout": 0.05}, UnreadableDocument, "OCRSERVE_OFFICE_TIMEOUT"),
        (MODERN["docx"], {"office_memory_mb": 24}, UnreadableDocument, "OFFICE_MEMORY_MB"),
        (docx("<w:p><unclosed>"), {}, UnreadableDocument, "damaged"),
    ],
    ids=["off", "deadline", "memory", "damaged"],
)
def test_a_refusal_has_its_remedy(convert, upload, content, settings, error, remedy):
    with pytest.raises(error, match=remedy):
        convert(content, **settings)
    assert upload.read_bytes() == content


@pytest.mark.parametrize(
    "content",
    [b"", b"%PDF-1.4", samples.zipped({"a.pdf": "x"}), MODERN["docx"][:99], b"\xd0\xcf\x11\xe0"],
    ids=["empty", "pdf", "archive", "cut short", "not a compound file"],
)
async def test_any_other_file_is_left_alone(upload, content):
    upload.write_bytes(content)
    await office_with().convert(upload)
    assert upload.read_bytes() == content


def test_it_cannot_be_turned_on_without_libreoffice(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(StartupError, match="install libreoffice-writer"):
        office_with()

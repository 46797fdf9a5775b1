"""Generated Office files."""

import io
import subprocess
import zipfile

import xlsxwriter

PACKAGE = "http://schemas.openxmlformats.org/package/2006"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
DRAWING = "http://schemas.openxmlformats.org/drawingml/2006"
ODF_NAMES = {
    **{name: name for name in ("office", "text", "table", "script")},
    "draw": "drawing",
    "svg": "svg-compatible",
}


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def _relations(entries):
    return f'<Relationships xmlns="{PACKAGE}/relationships">{"".join(entries)}</Relationships>'


def paragraph(text):
    return f'<w:p><w:r><w:rPr><w:sz w:val="40"/></w:rPr><w:t>{text}</w:t></w:r></w:p>'


def linked_picture(index):
    size = 'cx="900000" cy="900000"'
    return (
        f'<w:p><w:r><w:drawing><wp:inline><wp:extent {size}/><wp:docPr id="{index + 1}" name="p"/>'
        f'<a:graphic><a:graphicData uri="{DRAWING}/picture"><pic:pic><pic:blipFill>'
        f'<a:blip r:link="link{index}"/></pic:blipFill><pic:spPr><a:xfrm><a:ext {size}/></a:xfrm>'
        "</pic:spPr></pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r></w:p>"
    )


def docx(body, pictures=()):
    """With a linked picture for each URL in `pictures`."""
    main = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
    body += "".join(map(linked_picture, range(len(pictures))))
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{PACKAGE}/content-types">'
            '<Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Override PartName="/word/document.xml" ContentType="{main}"/></Types>',
            "_rels/.rels": _relations(
                f'<Relationship Id="r" Type="{RELATIONS}/officeDocument" '
                'Target="word/document.xml"/>'
            ),
            "word/_rels/document.xml.rels": _relations(
                f'<Relationship Id="link{index}" Type="{RELATIONS}/image" Target="{url}" '
                'TargetMode="External"/>'
                for index, url in enumerate(pictures)
            ),
            "word/document.xml": "<w:document "
            'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
            f'xmlns:r="{RELATIONS}" xmlns:a="{DRAWING}/main" xmlns:pic="{DRAWING}/picture" '
            f'xmlns:wp="{DRAWING}/wordprocessingDrawing"><w:body>{body}</w:body></w:document>',
        }
    )


def odf(kind, body, scripts="", more=None):
    """`kind` is text, presentation or spreadsheet. `more` has further members."""
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    names = " ".join(f'xmlns:{short}="{urn}:{name}:1.0"' for short, name in ODF_NAMES.items())
    members = {
        "content.xml": f'<office:document-content {names} office:version="1.2" '
        'xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:dom="http://www.w3.org/2001/xml-events" '
        f'xmlns:ooo="http://openoffice.org/2004/office">{scripts}<office:body>'
        f"<office:{kind}>{body}</office:{kind}></office:body></office:document-content>",
        **(more or {}),
    }
    entries = "".join(
        f'<m:file-entry m:full-path="{name}" m:media-type="{type}"/>'.replace("m:", "manifest:")
        for name, type in ({"/": media_type} | dict.fromkeys(members, "text/xml")).items()
    )
    manifest = f'<manifest:manifest xmlns:manifest="{urn}:manifest:1.0">{entries}'
    return zipped(
        {
            "mimetype": media_type,
            **members,
            "META-INF/manifest.xml": f"{manifest}</manifest:manifest>",
        }
    )


def odp(text):
    frame = '<draw:frame svg:x="2cm" svg:y="2cm" svg:width="20cm" svg:height="3cm">'
    box = f"<draw:text-box><text:p>{text}</text:p></draw:text-box>"
    return odf("presentation", f"<draw:page>{frame}{box}</draw:frame></draw:page>")


def xlsx(*cells):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        book.add_worksheet().write_column(0, 0, cells)
    return file.getvalue()


def saved_as(path, suffix):
    """The file as LibreOffice saves it in another format."""
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", suffix, path.name]
    subprocess.run(command, cwd=path.parent, check=True, capture_output=True)
    return path.with_suffix(f".{suffix}").read_bytes()

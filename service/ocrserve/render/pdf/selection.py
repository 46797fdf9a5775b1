"""Takes the pages that were not asked for out of a PDF, with all that was written on them."""

from collections.abc import Iterable, Iterator, Sequence

from pikepdf import Array, Dictionary, Name, Object, Page, Pdf

_ABOUT_EVERY_PAGE = ("/PageLabels", "/StructTreeRoot", "/MarkInfo", "/Threads", "/Perms")
"""In the catalogue. The structure tree can quote any page's text."""


def listed(owner: Object, key: str) -> list[Object]:
    """A copy, since objects may share their arrays."""
    value = owner.get(key)
    return [] if value is None else list(value) if isinstance(value, Array) else [value]


def _reached(starts: Iterable[Object], *keys: str) -> Iterator[Dictionary]:
    """The dictionaries that these keys lead to, the starts included. A file may have cycles."""
    pending, seen = list(starts), set()
    while pending:
        item = pending.pop()
        if isinstance(item, Dictionary) and not (item.is_indirect and item.objgen in seen):
            seen.add(item.objgen)
            pending += [child for key in keys for child in listed(item, key)]
            yield item


def _form(pdf: Pdf) -> Dictionary:
    form = pdf.Root.get("/AcroForm")
    return form if isinstance(form, Dictionary) else Dictionary()


def is_signed(pdf: Pdf) -> bool:
    values = (field.get("/V") for field in _reached(listed(_form(pdf), "/Fields"), "/Kids"))
    return "/Perms" in pdf.Root or any(
        isinstance(value, Dictionary) and "/ByteRange" in value for value in values
    )


def keep_only(pdf: Pdf, pages: Sequence[Page], kept: Sequence[Page]) -> None:
    """`pages` are all of them. Bookmarks and links still refer to what goes, so it is emptied."""
    staying = {page.obj.objgen for page in kept}
    going = [page.obj for page in pages if page.obj.objgen not in staying]
    _keep_annotations(pdf, [page.obj for page in kept], going)
    for item in going:
        _empty(item)
    # Deleting pages one by one takes quadratic time, so the page tree is written anew.
    tree = pdf.Root.Pages
    tree.Kids, tree.Count = Array(page.obj for page in kept), len(kept)
    for page in kept:
        page.obj.Parent = tree
        page.remove_unreferenced_resources()
    for key in _ABOUT_EVERY_PAGE:
        if key in pdf.Root:
            del pdf.Root[key]


def _keep_annotations(pdf: Pdf, kept: Sequence[Object], going: Sequence[Object]) -> None:
    """A form's value lies in its widget or in a field above it, and stays if a widget does."""
    form = _form(pdf)
    shown = [annotation for page in kept for annotation in listed(page, "/Annots")]
    staying = {item.objgen for item in _reached(shown, "/Parent") if item.is_indirect}
    others = [annotation for page in going for annotation in listed(page, "/Annots")]
    fields = list(_reached([*listed(form, "/Fields"), *shown, *others], "/Kids", "/Parent"))
    for owner, key in [(form, "/Fields"), (form, "/CO"), *((field, "/Kids") for field in fields)]:
        if key in owner:
            children = (child for child in listed(owner, key) if isinstance(child, Dictionary))
            owner[key] = Array(child for child in children if child.objgen in staying)
    for field in fields:
        if field.is_indirect and field.objgen not in staying and field.get("/Type") != Name.Page:
            _empty(field)
    if "/XFA" in form:  # A second copy of every value.
        del form["/XFA"]


def _empty(item: Object) -> None:
    for key in set(item.keys()) - {"/Type"}:
        del item[key]

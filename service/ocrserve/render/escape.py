"""Text as Markdown that reads back as that text, escaped only where it would be taken as markup."""

import re

from ocrserve.render.content import split_maths
from ocrserve.render.maths import safe_latex

_MATHS = "\0"
"""Holds the place of a formula while the text around it is escaped."""
# A backslash is escaped before the marks of `links.mark` too, which become brackets.
_INLINE = re.compile(
    r"""(?=[\\`<&\]*_~$])(?:
      \\(?=[!-/:-@\[-`{-~\0\n\ufdd0\ufdd1]|\Z)
    | `
    | <(?=[A-Za-z/!?]|[^\s<>@\0]*+[@\0])
    | &(?=\#?\w{1,32};)
    | \](?=\()
    | (?P<run>\*+|_+|~+|\$+)
    )""",
    re.VERBOSE,
)
_MAY_BE_MARKUP = re.compile(r"[\\`<&\]*_~$]")
_ENTITIES = {"<": "&lt;", "&": "&amp;"}
_BLOCK_START = re.compile(r"(?:[0-9]{1,9}(?=[.)](?:\s|$)))|(?=#{1,6}(?:\s|$)|[-+*](?:\s|$)|>)")
_RULE = re.compile(r"[-=_*:|\s]+")
_PIPES_IN_MATHS = re.compile(r"\\\\|\\\||\|")
_BARS = {"|": r"\vert ", r"\|": r"\Vert ", r"\\": r"\\"}


def paragraph(text: str) -> str:
    """A paragraph without blank lines; its line breaks are kept."""
    escaped, formulas = _inline(text)
    if escaped.startswith("["):
        escaped = escaped.replace("]:", "]\\:")  # Or it could define a link.
    return _restore("  \n".join(map(_line, escaped.split("\n"))), formulas)


def one_line(text: str) -> str:
    """For a heading, or the rest of a line."""
    escaped, formulas = _inline(" ".join(text.split()))
    if escaped.endswith("#") and escaped.rstrip("#")[-1:] in ("", " "):
        escaped = f"{escaped[:-1]}\\#"
    return _restore(escaped, formulas)


def table_cell(text: str) -> str:
    if text.isalnum():
        return text
    escaped, formulas = _inline(text)
    formulas = [_PIPES_IN_MATHS.sub(lambda m: _BARS[m[0]], f).strip() for f in formulas]
    return _restore(escaped.replace("|", "\\|").replace("\n", "<br>"), formulas)


def _inline(source: str) -> tuple[str, list[str]]:
    if source.isprintable() and not _MAY_BE_MARKUP.search(source):
        return source.strip(), []
    parts = split_maths(source)
    formulas = [safe_latex(latex) for latex in parts[1::2]]
    parts[1::2] = [_MATHS if latex else "" for latex in formulas]
    text = "\n".join(filter(None, (line.strip() for line in "".join(parts).split("\n"))))
    # One delimiter alone pairs with nothing.
    paired = {mark for mark in "*_~$" if source.count(mark) > 1} | ({"$"} if formulas else set())

    def escape(match: re.Match[str]) -> str:
        run = match["run"]
        if run is None:
            return _ENTITIES.get(match[0]) or f"\\{match[0]}"
        mark = run[0]
        before, after = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
        spaced = before in ("", " ", "\n") and after in ("", " ", "\n") and mark != "$"
        within_word = mark == "_" and before.isalnum() and after.isalnum()
        return run if mark not in paired or spaced or within_word else f"\\{mark}" * len(run)

    return _INLINE.sub(escape, text), [latex for latex in formulas if latex]


def _line(line: str) -> str:
    if _RULE.fullmatch(line):
        return re.sub(r"^.|[*_]", r"\\\g<0>", line)
    if line.startswith("~~~"):
        rest = line.lstrip("~")
        return "\\~" * (len(line) - len(rest)) + rest
    if start := _BLOCK_START.match(line):
        return f"{start[0]}\\{line[start.end() :]}"
    return line


def _restore(text: str, formulas: list[str]) -> str:
    if not formulas:
        return text
    first, *rest = text.split(_MATHS)
    parts = [first]
    for index, (latex, after) in enumerate(zip(formulas, rest, strict=True), start=1):
        # Parsers take `$a$$b$` for display maths, and `$a$1` for a price.
        crowded = after[:1].isdigit() or (not after and index < len(rest))
        parts.append(f"${latex}${' ' if crowded else ''}{after}")
    return "".join(parts)

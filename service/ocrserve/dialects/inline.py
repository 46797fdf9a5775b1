"""The models' several ways to write inline maths and emphasis, brought to one."""

import re

# Every pattern stops at the next opening delimiter, which keeps unclosed ones linear.
_BRACKETED = re.compile(
    r"(?<!\\)\\\(((?:[^\\]|\\[^()])*+)\\\)|(?<!\\)\\\[((?:[^\\]|\\[^\[\]])*+)\\\]"
)
# Dollars are money unless they hold LaTeX, or tightly hold symbols rather than words.
_DOLLARS = re.compile(
    r"""(?<![\\$])(?P<fence>\$\$?)
    (?: (?![0-9][0-9.,]*+\ [A-Za-z]{2}) (?=[^$\n]*?(?:\\[A-Za-z%]|[\^_]\ ?\{))
        (?P<latex>[^$\n]++) (?<!\\)(?P=fence)
      | (?![^$\n]*?[A-Za-z]{3}) (?=[^$\n]*?[A-Za-z])
        (?P<symbols>[!-\#%-~][ -\#%-~]*+) (?<![\s\\/,;:-])(?P=fence)(?![A-Za-z0-9^_])
    )""",
    re.VERBOSE,
)
_ESCAPE = re.compile(rf"{_BRACKETED.pattern}|\\(?P<escaped>[$_*#&%])")
_CITATION = re.compile(r"[0-9][0-9,–-]*")
_BOLD = re.compile(r"(?<![A-Za-z0-9*{^\\])\*\*(?=[\w\\(\[“\"])([^*\n]++)(?<![\s(])\*\*(?![*}])")
_SCRIPT = re.compile(r"<(su[bp])>([^<>\\{}$%#&^_]{1,40})</\1>")
_PAD = "\0"
_PADDING = re.compile(f" ?{_PAD}(?=\\\\\\()|(?<=\\\\\\)){_PAD} ?")
_PADDED = re.compile(r" \\(?:\( (?:[\^_]|(?<=\S  \\\( ))|\)  \S|[(\[] (?<=\n \\. ))")
_SPACES = re.compile(r"  +")


def pads_maths(raw: str) -> bool:
    """Whether this answer puts a space, which is not on the page, on each side of its maths."""
    return "\\" in raw and _PADDED.search(raw) is not None


def dollar_maths(text: str) -> str:
    """`$x^{2}$` as `\\(x^{2}\\)`; `$5 and $6` as it is."""
    if "$" not in text:
        return text
    return _DOLLARS.sub(lambda match: rf"\({_trim(match['latex'] or match['symbols'])}\)", text)


def markdown_inline(text: str, padded: bool = False) -> str:
    """A run of a model's Markdown as block content."""

    def bracketed(match: re.Match[str]) -> str:
        latex = match[1] or match[2] or ""
        if match[2] and _CITATION.fullmatch(latex):
            return f"[{latex}]"  # Escaped brackets, not maths.
        pad = _PAD if padded and latex.startswith(" ") and latex.endswith(" ") else ""
        return rf"{pad}\({_trim(latex)}\){pad}"

    if "\\" in text:
        text = _BRACKETED.sub(bracketed, text.replace(_PAD, ""))
        if _PAD in text:
            text = _PADDING.sub("", text).replace(_PAD, "")
    if "**" in text:
        text = _BOLD.sub(r"\1", text)
    text = _SCRIPT.sub(_script, dollar_maths(text))
    if "\\" in text:
        text = _ESCAPE.sub(lambda match: match["escaped"] or match[0], text)
    if "  " in text:
        text = _SPACES.sub(" ", text)
    lines = (line.strip() for line in text.split("\n"))
    return "\n".join(lines).strip()


def _trim(latex: str) -> str:
    latex = latex.strip()
    # A control space keeps its space, or its backslash would escape the delimiter.
    return f"{latex} " if (len(latex) - len(latex.rstrip("\\"))) % 2 else latex


def _script(match: re.Match[str]) -> str:
    text = match[2]
    body = rf"\text{{{text}}}" if any(map(str.isalpha, text)) else text
    return rf"\({'^' if match[1] == 'sup' else '_'}{{{body}}}\)"

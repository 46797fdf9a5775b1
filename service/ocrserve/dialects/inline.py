"""The models' several ways to write inline maths and emphasis, brought to one."""

import re

# Every pattern stops at the next opening delimiter, which keeps unclosed ones linear.
_BRACKETED = re.compile(
    r"(?<!\\)\\\(((?:[^\\]|\\[^()])*+)\\\)|(?<!\\)\\\[((?:[^\\]|\\[^\[\]])*+)\\\]"
)
_DOLLARS = re.compile(
    rf"{_BRACKETED.pattern}"
    r"|(?<![\\$])(?P<fence>\$\$?)(?P<inside>(?:[^$\n\\]|\\[^$\n()\[\]])++)(?P=fence)"
)
_LATEX = re.compile(r"\\[A-Za-z%]|[\^_] ?\{")
_SYMBOLS = re.compile(
    r"(?![/),.;:\]]|.*(?:[A-Za-z]{3}|\w [(\w]|; ))(?=.*[A-Za-z])[!-~][ -~]*(?<![\s\\/,;:(-])"
)
_PROSE = re.compile(
    r" ?[0-9][0-9.,]*+(?:(?:[kKMB]|bn)[,;.] |[kKMB]? \(?(?:[A-Za-z]{2}|.*[A-Z]{2}$))|.* [A-Z]:\\"
)
"""A price with words after it, or a Windows path."""
_LEADS_ON = " /,;:(=-"
"""A dollar after one of these, and before a word or number, belongs to that word or number."""
_PATH = (
    r"(?<![^\s\"'(`=])(?:[A-Za-z]:|\.\.?|%\w+%|\\\\[\w.?-]+|[\w.-]*+\\[A-Za-z][\w.-]*+)"
    r"\\(?:[^\s(]| (?=[\w.-]+\\))*+"
)
"""A Windows path, whose backslashes are printed."""
_ESCAPE = re.compile(
    rf"{_BRACKETED.pattern}|{_PATH}|\\(?P<escaped>[$_*#&%])|^\\(?P<sign>[+-])(?= )", re.MULTILINE
)
_CITATION = re.compile(r"[0-9][0-9,–-]*")
_BOLD = re.compile(
    r"(?<![A-Za-z0-9*{^\\])\*\*(?![pP] ?(?:[<=≤]|&lt;))(?=[\w\\(\[“\"])"
    r"([^*\n]++)(?<![\s(])\*\*(?![*}])"
)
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
    parts, done, position = [], 0, 0
    while match := _DOLLARS.search(text, position):
        position = match.end()
        if not match["fence"]:
            continue
        if _is_maths(match):
            parts += [text[done : match.start()], rf"\({_trim(match['inside'])}\)"]
            done = position
        else:
            position = match.end("inside")  # The closing dollar may open the real thing.
    return "".join(parts) + text[done:]


def _is_maths(match: re.Match[str]) -> bool:
    """Dollars are money unless they hold LaTeX, or tightly hold symbols rather than words."""
    inside = match["inside"]
    before = match.string[max(match.start() - 1, 0) : match.start()]
    after = match.string[match.end() : match.end() + 2]
    ends_word = before.isascii() and before.isalnum()  # As in `US$` and `5$`.
    starts_word = inside[-1] in _LEADS_ON and after[:1].isalnum()
    between_amounts = inside.lstrip()[:1].isdigit() and (
        after[:1].isdigit() or (inside[-1] == " " and after.lstrip()[:1].isdigit())
    )
    if starts_word or between_amounts or _PROSE.match(inside):
        return False
    if _LATEX.search(inside):
        return not ends_word or inside.lstrip()[0] in "^_\\{"
    is_tight = not (ends_word and inside[0] not in "^_") and not re.match(r"[\w^]", after, re.ASCII)
    is_balanced = inside.count("(") == inside.count(")")
    return is_tight and is_balanced and _SYMBOLS.fullmatch(inside) is not None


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
        text = _ESCAPE.sub(lambda match: match["escaped"] or match["sign"] or match[0], text)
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

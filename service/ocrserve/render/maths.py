"""LaTeX made safe for Markdown, turned into MathML, or spelt as plain text."""

import html
import re
import unicodedata
from functools import lru_cache
from xml.etree.ElementTree import Element

_MAX_CONVERTED = 4000
# Commands that link, load, style or define: a page has no use for them, and an attacker has.
_ACTIVE = (
    "href|url|includegraphics|html[A-Za-z]*|style|class|cssId|data|require|unicode|mmlToken|input"
    "|include|csname|[egx]?def|let|futurelet|(?:re)?new(?:command|environment)|providecommand"
    "|DeclareMathOperator"
)
_UNSAFE = re.compile(rf"\\(?P<active>{_ACTIVE})(?![A-Za-z])|\\[\\$%]|[$%`]")
_DEFUSED = {"$": r"\$", "%": r"\%", "`": "‘"}
_MARKUP = re.compile(r"<(?! )|\](?=[(:])")

_ALIGNED = re.compile(r"\\(begin|end) ?\{(?:aligned|align|gathered|gather\*?|eqnarray\*?)\}")
_COLUMN_MARK = re.compile(r"(?<!\\)&")
_TAG = re.compile(r"\\tag\*? ?\{[^{}]*+\}(?=( ?(?:\\\\|\\end))?)")
_ELEMENTS = frozenset(
    {"menclose", "merror", "mfrac", "mi", "mmultiscripts", "mn", "mo", "mover", "mpadded"}
    | {"mphantom", "mprescripts", "mroot", "mrow", "mspace", "msqrt", "mstyle", "msub", "msubsup"}
    | {"msup", "mtable", "mtd", "mtext", "mtr", "munder", "munderover"}
)
_ATTRIBUTES = frozenset(
    {"accent", "columnalign", "displaystyle", "fence", "form", "largeop", "linethickness"}
    | {"mathvariant", "movablelimits", "notation", "scriptlevel", "separator", "stretchy"}
    | {"width", "minsize", "maxsize", "lspace", "rspace"}
)
_ATTRIBUTE_VALUE = re.compile(r"[a-z -]{1,40}|[0-9]?(?:\.[0-9]{1,4})?(?:em|ex|pt|px)?")
_CHARACTER_REFERENCE = re.compile(r"&#x[0-9A-Fa-f]{1,6};")

_FONT = re.compile(r"\\(?:math(?:rm|bf|it|sf)|text(?:rm|bf|it)?|operatorname) ?\{([^{}]*+)\}")
_DEGREES = re.compile(r"\^ ?(?:\{ ?\\circ ?\}|\\circ(?![A-Za-z]))")
_COMMAND = re.compile(r"\\(?:left|right)(?![A-Za-z])|\\([A-Za-z]+) ?|\\([%&#$,;: ])")
_SCRIPT = re.compile(r"(?:\{ ?\})? ?([\^_]) ?(?:\{([^{}]*+)\}|([0-9]))")
_SCRIPTABLE = "0123456789+-=(),* "
_SCRIPTS = {
    "^": str.maketrans(_SCRIPTABLE, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾,* ", " "),
    "_": str.maketrans(_SCRIPTABLE, "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎,* ", " "),
}
_STRUCTURE = re.compile(r"\\(?:begin|end) ?\{[^{}]*+\}|\\[A-Za-z]+|[\\{}^_&]")


def safe_latex(latex: str) -> str:
    """The same maths on one line, and inert even for a Markdown parser that knows no maths."""

    def defuse(match: re.Match[str]) -> str:
        if match["active"]:
            return rf"\backslash {match['active']}"
        return _DEFUSED.get(match[0], match[0])

    # A backslash at the end would escape the closing dollar.
    latex = " ".join(latex.split()).rstrip("\\ ")
    return _MARKUP.sub(r"\g<0> ", _UNSAFE.sub(defuse, latex)).strip()


def mathml(latex: str, *, display: bool = False) -> str:
    """MathML, or the LaTeX as code where it cannot be converted."""
    body = _convert(latex) if len(latex) <= _MAX_CONVERTED else None
    if body is None:
        return f'<code class="latex">{html.escape(latex)}</code>'
    mode = ' display="block"' if display else ""
    return f'<math{mode} alttext="{html.escape(latex)}">{body}</math>'


@lru_cache(maxsize=256)
def _convert(latex: str) -> str | None:
    from latex2mathml.converter import convert_to_element

    source = _lined_up(safe_latex(latex))
    try:
        return "".join(map(_serialise, convert_to_element(source)))
    except Exception:  # The converter has no common error class, and models write broken LaTeX.
        return None


def _lined_up(latex: str) -> str:
    """Rows in an environment that the converter knows, and tags set apart from their equations."""
    if r"\begin" not in latex and r"\\" in latex and _COLUMN_MARK.search(latex):
        latex = rf"\begin{{aligned}} {latex} \end{{aligned}}"
    in_rows = _ALIGNED.search(latex)
    latex = _TAG.sub(lambda tag: rf"{'&' if in_rows and tag[1] else ''} \qquad {tag[0]}", latex)
    return _ALIGNED.sub(r"\\\1{align*}", latex)


def _serialise(element: Element) -> str:
    """The converter's own serialiser unescapes text, which would let `\\text{<b>}` through."""
    tag = element.tag if element.tag in _ELEMENTS else "mrow"
    attributes = "".join(
        f' {name}="{value}"'
        for name, value in element.attrib.items()
        if name in _ATTRIBUTES and _ATTRIBUTE_VALUE.fullmatch(value)
    )
    text = _CHARACTER_REFERENCE.sub(lambda match: html.unescape(match[0]), element.text or "")
    return f"<{tag}{attributes}>{html.escape(text)}{''.join(map(_serialise, element))}</{tag}>"


def unicode_maths(latex: str) -> str:
    """Simple maths in Unicode, such as `10⁻³ μ` or `K_eq`; anything else as `$LaTeX$`."""
    text = _SCRIPT.sub(_script, _symbols(latex))
    simple = not any(mark in text for mark in "\\{}")
    return " ".join(text.split()) if simple else f"${' '.join(latex.split())}$"


def searchable_maths(latex: str) -> str:
    """The letters, digits and symbols of the maths, as someone would type them to find it."""
    return " ".join(_STRUCTURE.sub("", _symbols(latex)).split())


def _symbols(latex: str) -> str:
    return _COMMAND.sub(_symbol, _DEGREES.sub("°", _FONT.sub(r"\1", latex)))


def _symbol(match: re.Match[str]) -> str:
    from latex2mathml.symbols_parser import convert_symbol

    if match[1] is None:
        return "" if match[2] is None else match[2] if match[2] in "%&#$" else " "
    code = convert_symbol(f"\\{match[1]}")
    if code is None or unicodedata.combining(symbol := chr(int(code, 16))):
        return match[0]
    return f"{symbol} " if match[0].endswith(" ") and not symbol.isalpha() else symbol


def _script(match: re.Match[str]) -> str:
    text = match[2] or match[3] or ""
    if set(text) <= set(_SCRIPTABLE):
        return text.translate(_SCRIPTS[match[1]])
    ends = match.string[match.end() : match.end() + 1] in ("", " ")
    return match[1] + (text if text.isalnum() and ends else f"({text})")

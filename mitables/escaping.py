"""Keep names and levels as text in Markdown and LaTeX."""

import re
import unicodedata

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_MARKUP = re.compile(r"[\\`*\[\]|$~^#{}@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_LIST_MARK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=:%]))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu - pi rho varsigma sigma "
    "tau upsilon phi chi psi omega"
)
_MATHEMATICS = {
    **{chr(0x3B1 + i): "\\" + name for i, name in enumerate(_GREEK.split()) if name != "-"},
    **{char: f"^{digit}" for digit, char in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{char: f"_{digit}" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{"Δ": r"\Delta", "Σ": r"\Sigma", "Ω": r"\Omega", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq"},
    **{"×": r"\times", "±": r"\pm", "·": r"\cdot", "−": "-", "√": r"\surd", "∞": r"\infty"},
}
_LATEX = {
    **{char: "\\" + char for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # or the end of a table's row would read them
    **{char: rf"\ensuremath{{{code}}}" for char, code in _MATHEMATICS.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}
_KNOWN_TO_PDFLATEX = {*map(chr, range(0xA0, 0x17F)), *"–—‘’“”…€"} - set("ĦħĸĿŀŉŦŧ")
LONGEST_WORD = 30


def one_line(text: object) -> str:
    return _CONTROL.sub(" ", str(text)).strip()


def markdown(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text)).translate(_ENTITIES)
    return _LIST_MARK.sub(r"\1\\", escaped)


def latex(text: str) -> str:
    """Any engine compiles the result. Where pdfLaTeX has no glyph, it prints the code point."""
    text = unicodedata.normalize("NFC", one_line(text))
    pieces = []
    run = 0  # of letters since the last space
    for char, following in zip(text, text[1:] + " ", strict=False):
        if char in _LATEX or char.isascii() or char in _KNOWN_TO_PDFLATEX:
            pieces.append(_LATEX.get(char, char))
        else:
            pieces.append(rf"\ifdefined\Umathchar {char}\else{{[}}U+{ord(char):04X}{{]}}\fi{{}}")
        if char == following and char in "-,":  # they would form a ligature
            pieces.append("{}")
        run = 0 if char == " " else run + 1
        if run >= LONGEST_WORD:
            pieces.append(r"\allowbreak{}")
    return "".join(pieces)

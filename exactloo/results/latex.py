"""A sheet as LaTeX, for a document that loads booktabs."""

import re
import unicodedata

from exactloo.base.sheet import Numbers, Sheet, Style

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho"
_GREEK += " varsigma sigma tau upsilon phi chi psi omega"

_ESCAPES = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    # At the start of a row, these would be taken for an argument of the line break or rule before it.
    **{sign: "{" + sign + "}" for sign in "[*("},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\symbol{34}}",
    **{chr(0x3B1 + i): f"$\\{name}$" for i, name in enumerate(_GREEK.split()) if name != "omicron"},
}


def as_latex(sheet: Sheet, numbers: Numbers | None) -> str:
    """A `tabular`, under the facts as comments. Without a table, the facts are the `tabular`."""
    style = Style(numbers, text=_text, number=_number)
    if not sheet.columns:
        return _tabular([], style.facts(sheet), "ll")
    header, *rows = style.table(sheet)
    alignment = "".join(
        "r" if any(row[i].startswith("$") for row in rows) else "l" for i in range(len(header))
    )
    # TeX reads ^^M as the end of a line, and a comment must not end early.
    comments = [f"% {name}: {value}".replace("^^", "^ ^ ") for name, value in Style(numbers).facts(sheet)]
    return "\n".join([*comments, _tabular([header], rows, alignment)])


def _tabular(header: list[list[str]], rows: list[list[str]], alignment: str) -> str:
    head, body = ([" & ".join(row) + r" \\" for row in part] for part in (header, rows))
    lines = [r"\toprule", *head, *[r"\midrule"] * len(head), *body, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}"])


def _text(text: str) -> str:
    signs = unicodedata.normalize("NFC", text).strip()
    escaped = "".join(_sign(sign, first=not i) for i, sign in enumerate(signs))
    return re.sub("-(?=-)", "-{}", escaped)


def _sign(sign: str, first: bool) -> str:
    if not sign.isprintable():
        return " "
    return sign if sign in "[*(" and not first else _ESCAPES.get(sign, sign)


def _number(text: str) -> str:
    text = re.sub(r"e\+?(-?\d+)", r" \\times 10^{\1}", text)
    return "$" + text.replace("inf", r"\infty") + "$"

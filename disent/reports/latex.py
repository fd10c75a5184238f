"""table.tex: the main scores as a tabular that pdfLaTeX compiles with booktabs alone."""

import re
import textwrap
import unicodedata
from pathlib import Path

from disent.reports.study import Group, Study
from disent.reports.text import decimal
from disent.reports.verdict import Verdict
from disent.utils.files import write_text

_GREEK = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau"
_GREEK += " upsilon phi chi psi omega"
_MATH = {chr(ord("α") + index): name for index, name in enumerate(_GREEK.split()) if name != "-"}
_MATH |= {"→": "to", "×": "times", "±": "pm"}
_ESCAPES = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    **{char: f"$\\{name}$" for char, name in _MATH.items()},
    **{char: f"{{{char}}}" for char in "[*ßøØłŁæÆœŒ"},  # after \\ or a rule, [ and * would begin an argument
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\textasciigrave{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}', "²": "$^2$"},
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_USE = r"Written by disent compare. \input it in a table environment, after \usepackage{booktabs}. A caption:"
_CAPTION = (
    "Mean $\\pm$ standard deviation over $n$ seeds. Bold: ahead of every other setting "
    "($t$-tests, paired where seeds and network are shared, at 5\\% after Holm's correction within the score)."
)


def write_table(study: Study, verdict: Verdict, path: Path) -> None:
    if not study.main_scores:
        if path.is_file() and _USE.encode() in path.read_bytes():  # an earlier comparison's
            path.unlink()
        return
    rows = [
        [escape(group.title), str(len(group.records))]
        + [_cell(group, key, bold=verdict.winner(key) is group) for key in study.main_scores]
        for group in study.groups
    ]
    notes = [_USE, _CAPTION]
    notes += map(escape, filter(None, [study.usual_note(), *study.title_notes(), *study.warnings()]))
    lines = [
        *(f"% {line}" for note in notes for line in textwrap.wrap(note, 110)),
        r"\begingroup\setlength{\tabcolsep}{4pt}%",
        f"\\begin{{tabular}}{{@{{}}lr{'c' * len(study.main_scores)}@{{}}}}",
        r"\toprule",
        _row(["Setting", "$n$", *(_heading(study, key) for key in study.main_scores)]),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}\endgroup",
    ]
    write_text(path, "\n".join(lines) + "\n")


def escape(text: str) -> str:
    r"""Text that prints as it reads. A character that pdfLaTeX has no glyph for is given by its number.

    >>> print(escape("β_1 & 5% é--漢"))
    $\beta$\_1 \& 5\% \'{e}-{}-U+6F22
    """
    return re.sub(r"([-'])(?=\1)", r"\1{}", "".join(map(_character, unicodedata.normalize("NFC", text))))


def _character(char: str) -> str:
    if char in _ESCAPES or char.isascii():
        return _ESCAPES.get(char, char)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"U+{ord(char):04X}"


def _heading(study: Study, key: str) -> str:
    """A long one goes on two lines, to keep its column as narrow as its numbers."""
    title = study.title(key)
    lines = [escape(line) for line in (title.split(" ", 1) if len(title) > 12 else [title])]
    lines[-1] += r" $\downarrow$" if study.direction(key) < 0 else ""
    stacked = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[b]{{@{{}}c@{{}}}}{stacked}\end{{tabular}}" if len(lines) > 1 else stacked


def _cell(group: Group, key: str, bold: bool) -> str:
    found = group.estimate(key)
    if not found.seeds:
        return "--"
    mean = rf"\mathbf{{{decimal(found.mean)}}}" if bold else decimal(found.mean)
    spread = rf"\,{{\scriptstyle\pm {decimal(found.std, like=found.mean)}}}" if found.seeds > 1 else ""
    return f"${mean}{spread}$" + (f" ($n={found.seeds}$)" if found.seeds < len(group.records) else "")


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"

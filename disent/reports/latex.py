"""table.tex: the main scores as a tabular that pdfLaTeX compiles with booktabs alone."""

import textwrap
from pathlib import Path

from pylatexenc.latexencode import unicode_to_latex

from disent.reports.groups import Group
from disent.reports.study import Study
from disent.reports.text import decimal
from disent.reports.verdict import Verdict
from disent.utils.files import write_text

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
    r"""A character that LaTeX has no name for is given by its number.

    >>> print(escape("β_1 & 5% é漢"))
    \ensuremath{\beta}\_1 \& 5\% \'eU+6F22
    """
    return unicode_to_latex(text, unknown_char_policy=lambda char: f"U+{ord(char):04X}", unknown_char_warning=False)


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
    """The braces keep a name's [ or * from being read as an argument of the line before."""
    return " & ".join([f"{{{cells[0]}}}", *cells[1:]]) + r" \\"

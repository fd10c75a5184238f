"""table.tex: the main scores as a tabular that needs only booktabs."""

import textwrap
from collections.abc import Sequence

from pylatexenc.latexencode import unicode_to_latex

from disent.reports.leaderboard import Cell, Heading, leaderboards
from disent.reports.verdict import Verdict

_USE = r"Written by disent compare. \input it in a table environment, after \usepackage{booktabs}. A caption:"
_CAPTION = (
    "Mean $\\pm$ standard deviation over $n$ seeds. Bold: ahead of every other row in its column "
    "($t$-tests, paired where seeds and network are shared, at 5\\% after Holm's correction within the column)."
)


def latex_table(verdicts: Sequence[Verdict]) -> str:
    """Empty if there is no score. Its comments have a caption, the notes and each dataset's verdict."""
    if not (boards := leaderboards(verdicts)):
        return ""
    notes = [_USE, _CAPTION]
    for verdict in verdicts:
        study = verdict.study
        sentences = [study.usual_note(), *study.title_notes(), *study.warnings(), " ".join(verdict.summary(brief=True))]
        notes += [escape(study.named(sentence)) for sentence in sentences if sentence]
    lines = [f"% {line}" for note in notes for line in textwrap.wrap(note, 110, break_long_words=False)]
    lines += [r"\begingroup\setlength{\tabcolsep}{4pt}%"]
    lines += [f"\\begin{{tabular}}{{@{{}}lr{'c' * (len(boards[0].headings) - 1)}@{{}}}}"]
    for board in boards:
        corner, *headings = board.headings
        lines += [r"\toprule" if board is boards[0] else r"\midrule"]
        lines += [_row([_heading(corner), "$n$", *(_heading(one, narrow=True) for one in headings)]), r"\midrule"]
        lines += [_row([escape(row.title), str(row.seeds), *map(_cell, row.cells)]) for row in board.rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}\endgroup", ""])


def escape(text: str) -> str:
    r"""A character that LaTeX has no name for is given by its number.

    >>> print(escape("β_1 & 5% é漢"))
    \ensuremath{\beta}\_1 \& 5\% \'eU+6F22
    """
    return unicode_to_latex(text, unknown_char_policy=lambda char: f"U+{ord(char):04X}", unknown_char_warning=False)


def _heading(heading: Heading, narrow: bool = False) -> str:
    """A long one goes on two lines, to keep its column as narrow as its numbers."""
    text = heading.text
    lines = [f"{{{escape(line)}}}" for line in (text.split(" ", 1) if narrow and len(text) > 12 else [text])]
    stacked = r" \\ ".join(lines) + r" $\downarrow$" * heading.lower_is_better
    return rf"\begin{{tabular}}[b]{{@{{}}c@{{}}}}{stacked}\end{{tabular}}" if len(lines) > 1 else stacked


def _cell(cell: Cell) -> str:
    if cell == Cell():
        return "--"
    mean = rf"\mathbf{{{cell.mean}}}" if cell.best else cell.mean
    spread = rf"\,{{\scriptstyle\pm {cell.spread}}}" if cell.spread else ""
    return f"${mean}{spread}$" + (rf" {{\scriptsize({escape(cell.note)})}}" if cell.note else "")


def _row(cells: list[str]) -> str:
    """The braces keep a name's [ or * from being read as an argument of the line before."""
    return " & ".join([f"{{{cells[0]}}}", *cells[1:]]) + r" \\"

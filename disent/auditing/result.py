"""The outcome of an audit, and its written forms."""

import math
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from disent.auditing.findings import Finding
from disent.metrics import Report
from disent.utils.files import plain

NOTHING_FOUND = "The audit found no assumption that fails."


@dataclass
class Audit:
    """`chance` and `intervals` have the keys of `scores`; so has `perfect`, if it was asked for."""

    report: Report = field(repr=False)
    scores: dict[str, float]
    chance: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    perfect: dict[str, float]
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        """The report's members and the audit's, as values that strict JSON can hold."""
        added = {"chance": self.chance, "intervals": self.intervals, "perfect": self.perfect}
        return self.report.to_dict() | plain(added | {"findings": [asdict(finding) for finding in self.findings]})

    def to_markdown(self) -> str:
        columns = {"value": {key: _number(value) for key, value in self.scores.items()}} | table_columns(self, _number)
        header = ["score", *columns]
        rows = [[_escape(key), *(column.get(key, "") for column in columns.values())] for key in self.scores]
        table = "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
        found = [f"{i}. **{_escape(f.kind)}**: {_escape(f.message)}" for i, f in enumerate(self.findings, 1)]
        undefined = [_escape(f"{key} is undefined: {reason}.") for key, reason in self.report.reasons.items()]
        notes = [_escape(note) for note in self.report.notes]
        return "\n\n".join([table, "\n".join(found) or NOTHING_FOUND, *undefined, *notes]) + "\n"


def table_columns(checked: Audit, number: Callable[[float], str]) -> dict[str, dict[str, str]]:
    """Heading -> score key -> text, to set beside the scores. The last numbers the findings that bear on each."""
    spans = {key: " to ".join(map(number, ends)) for key, ends in checked.intervals.items() if not math.isnan(ends[0])}
    levels = {"chance": checked.chance, "perfect": checked.perfect}
    bearing = {
        key: ",".join(str(i) for i, finding in enumerate(checked.findings, 1) if key in finding.metrics)
        for key in checked.scores
    }
    return {
        "95% interval": spans,
        **{name: {key: number(value) for key, value in level.items()} for name, level in levels.items() if level},
        **({"findings": bearing} if checked.findings else {}),
    }


def _number(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{value:z.3f}"


def _escape(text: str) -> str:
    """Character references mean the same to every dialect of Markdown; backslashes do not."""
    special = r"[\\`*\[\]<>&|#~!$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)"
    return re.sub(special, lambda match: f"&#{ord(match[0])};", " ".join(text.split()))

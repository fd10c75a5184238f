"""The outcome of an audit, and its written forms."""

import math
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from disent.auditing.findings import Finding
from disent.files import plain
from disent.metrics import Report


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

    def table(self) -> list[list[str]]:
        """A header and one row of text for each score. The last cell numbers the findings that bear on it."""
        rows = [["score", "value", "95% interval", "chance", *(["perfect"] if self.perfect else []), "findings"]]
        for key, value in self.scores.items():
            low, high = self.intervals[key]
            interval = "–" if math.isnan(low) else f"{_number(low)} to {_number(high)}"
            levels = [_number(level[key]) for level in (self.chance, self.perfect) if level]
            numbers = [str(i) for i, finding in enumerate(self.findings, 1) if key in finding.metrics]
            rows.append([key, _number(value), interval, *levels, ", ".join(numbers)])
        return rows

    def to_markdown(self) -> str:
        header, *rows = ([_escape(cell) for cell in row] for row in self.table())
        table = "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
        found = [f"{i}. **{_escape(f.kind)}**: {_escape(f.message)}" for i, f in enumerate(self.findings, 1)]
        undefined = [_escape(f"{key} is undefined: {reason}.") for key, reason in self.report.reasons.items()]
        return "\n\n".join([table, "\n".join(found) or "The audit found nothing to warn of.", *undefined]) + "\n"


def _number(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:z.3f}"


def _escape(text: str) -> str:
    """Character references mean the same to every dialect of Markdown; backslashes do not."""
    special = r"[\\`*\[\]<>&|#~!$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)"
    return re.sub(special, lambda match: f"&#{ord(match[0])};", " ".join(text.split()))

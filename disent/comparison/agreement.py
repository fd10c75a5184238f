"""How far the seeds of a setting agree on their latents, which needs no labels."""

import math
from dataclasses import dataclass, field

import numpy as np

from disent.comparison.records import Record
from disent.comparison.study import Group
from disent.errors import DisentError
from disent.metrics.udr import udr

MOST_SEEDS = 20  # of a setting, since the work grows with the square
UDR_SEEDS = 3  # two seeds agree with each other equally


@dataclass
class Choice:
    """The seed that UDR picks from a setting, or why it cannot."""

    group: Group
    among: list[Record] = field(default_factory=list)
    record: Record | None = None
    udr: float = math.nan
    reason: str = ""

    def place(self, key: str, direction: int) -> str:
        """Where the labels would have put it, or nothing if it lacks the score."""
        rivals = [value for rival in self.among if not math.isnan(value := rival.value(key))]
        if self.record is None or math.isnan(own := self.record.value(key)):
            return ""
        return f"{1 + sum(direction * (rival - own) > 0 for rival in rivals)} of {len(rivals)}"


def choose_seed(group: Group) -> Choice:
    if len(group.records) < UDR_SEEDS:
        return Choice(group, reason=f"needs {UDR_SEEDS} seeds")
    among, arrays = [], []
    for record in group.records[:MOST_SEEDS]:
        try:
            arrays.append(record.run.codes())
        except (DisentError, TypeError):
            continue  # `among` then shows fewer seeds than the setting has
        among.append(record)
    if len(among) < UDR_SEEDS:
        return Choice(group, reason=f"needs {UDR_SEEDS} seeds, and {len(among)} have readable codes")
    try:
        scores = udr([codes for codes, _ in arrays], [_kl_or_spread(*pair) for pair in arrays])
    except DisentError as error:
        return Choice(group, reason=f"cannot use the codes: {error}")
    if scores.min() == scores.max():
        return Choice(group, reason="every seed ties" if scores.any() else "the seeds share no informative latent")
    return Choice(group, among, among[int(np.argmax(scores))], float(scores.max()))


def _kl_or_spread(codes: np.ndarray, kl: np.ndarray) -> np.ndarray:
    """UDR skips latents by their KL. One that has none counts if it varies."""
    return np.where(np.isnan(kl), np.ptp(codes, axis=0) > 0, kl) if np.shape(kl) == np.shape(codes)[1:] else kl

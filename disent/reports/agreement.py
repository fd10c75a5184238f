"""How far the seeds of a setting agree on their latents, which needs no labels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from disent.errors import DisentError
from disent.metrics.sample import numbered
from disent.metrics.udr import MIN_KL, median_agreement, similarities
from disent.reports.records import Record, Recurrence
from disent.reports.statistics import Estimate, estimate

MOST_SEEDS = 20  # of a setting, since the work grows with the square
UDR_SEEDS = 3  # two seeds agree with each other equally
SAME_LATENT = 0.9  # the rank correlation from which two seeds' latents count as one


def add_agreement(records: Sequence[Record]) -> str:
    """Give the seeds of one setting their `udr` and their latents' `recurrence`, or say why that cannot be done."""
    for record in records:  # it may have been among other seeds before
        record.values.pop("udr", None)
        record.recurrence = []
    if len(records) < UDR_SEEDS:
        return f"it needs {UDR_SEEDS} seeds"
    read = {}
    for record in records[:MOST_SEEDS]:
        with suppress(DisentError, TypeError):
            read[record] = _read(record)
    if len(read) < UDR_SEEDS:
        return f"it needs {UDR_SEEDS} seeds, and {len(read)} have readable codes"
    codes, kls, names, kinds = zip(*read.values(), strict=True)
    try:
        similar = similarities(codes, kls, kinds)
    except DisentError as error:
        return f"its codes cannot be used: {error}"
    for seed, (record, udr) in enumerate(zip(read, median_agreement(similar), strict=True)):
        matches = [alike.max(1, initial=0) >= SAME_LATENT for (own, _), alike in similar.items() if own == seed]
        active = np.flatnonzero(kls[seed] > MIN_KL)
        record.values["udr"] = float(udr)
        record.recurrence = [
            Recurrence(names[seed][column], int(1 + others), len(read))
            for column, others in zip(active, np.sum(matches, axis=0), strict=True)
        ]
    return ""


def udr_estimate(naive: Estimate) -> Estimate:
    """Seeds' UDRs come from the same pairs, so they vary less than their mean does. The jackknife restores that."""
    if naive.seeds < UDR_SEEDS:
        return naive
    stretch = 2 * (naive.seeds - 1) / (naive.seeds - 2)
    pseudo_values = [naive.mean + stretch * (value - naive.mean) for value in naive.values.values()]
    return replace(estimate(pseudo_values, naive.values), std=naive.std)


def _read(record: Record) -> tuple[np.ndarray, np.ndarray, list[str], list[str]]:
    """Codes, KLs, names and kinds. UDR skips latents by their KL, and one that has none counts if it varies."""
    codes, kl = record.run.codes()
    if codes.ndim != 2 or not codes.size or kl.shape != codes.shape[1:]:
        raise DisentError("the codes and their KLs do not match")
    latents = record.results.latents if record.results else []
    names, kinds = [one.name for one in latents], [one.kind for one in latents]
    if len(latents) != len(kl):  # older runs did not describe them
        names, kinds = list(numbered("z", len(kl))), ["continuous"] * len(kl)
    return codes, np.where(np.isnan(kl), np.ptp(codes, axis=0) > 0, kl), names, kinds

"""Check what `disent compare` says without labels against the labels, on sweeps over settings and seeds.

python scripts/benchmarks/udr.py SWEEP...
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np

from disent.reports.agreement import UDR_SEEDS
from disent.reports.records import Record, load_records
from disent.reports.study import Study

SCORES = ("mig", "dci_disentanglement")


def share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}"


def settings(folder: Path, whole: Study) -> None:
    """Each set of three seeds advises on each two settings. The labels judge by all the seeds."""
    seeds, groups = sorted({record.seed for record in whole.used}), {group.label: group for group in whole.groups}
    advice = []
    for some in combinations(seeds, UDR_SEEDS):
        study = Study([record for record in load_records([folder]) if record.seed in some])
        advice += [(a, b) for a, b in combinations(study.groups, 2) if not a.no_udr and not b.no_udr]
    rules = {
        "UDR": lambda group: group.estimate("udr").mean,
        "UDR, guarded": lambda group: group.estimate("udr").mean - bool(group.collapse),
        "reconstruction": lambda group: -group.estimate("reconstruction").mean,
    }
    for name, rule in rules.items():
        for key in SCORES:
            truth = {label: group.estimate(key).mean for label, group in groups.items()}
            hits = [(rule(a) > rule(b)) == (truth[a.label] > truth[b.label]) for a, b in advice]
            print(f"the better of two settings by {key}, chosen by {name}: {share(hits)}")


def seeds(whole: Study) -> None:
    pairs = [pair for group in whole.groups if not group.no_udr for pair in combinations(group.records, 2)]
    for key in SCORES:
        gaps = [(a.value("udr") - b.value("udr"), a.value(key) - b.value(key)) for a, b in pairs]
        print(f"the better of two seeds by {key}, chosen by UDR: {share([u * s > 0 for u, s in gaps if u])}")


def follows_one_factor(record: Record) -> dict[str, bool]:
    """Whether each latent owes twice as much of its variance to one factor as to any other, and a tenth or more."""
    attribution = record.run.read_history()[-1].attribution
    second, first = np.sort(attribution.shares, axis=1)[:, -2:].T
    return dict(zip(attribution.latents, (first >= np.maximum(2 * second, 0.1)).tolist(), strict=True))


def latents(whole: Study) -> None:
    hits: dict[bool, list[bool]] = {True: [], False: []}
    for record in whole.used:
        follows = follows_one_factor(record)
        for one in record.recurrence:
            hits[2 * one.seeds > one.among].append(follows[one.latent])
    print(f"latents that follow one factor: {share(hits[True])} that most seeds have, {share(hits[False])} others")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", type=Path, nargs="+")
    for folder in parser.parse_args().sweeps:
        whole = Study(load_records([folder]))
        print(f"\n{folder}: {whole.overview()}")
        for group in whole.groups:
            means = [f"{key} {group.estimate(key).mean:.2f}" for key in ("udr", "explained", "active", *SCORES)]
            print(group.label, *means, group.collapse, sep="  ")
        settings(folder, whole)
        seeds(whole)
        latents(whole)


if __name__ == "__main__":
    main()

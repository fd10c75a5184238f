"""The verdict where no score has labels to go by."""

from collections.abc import Mapping, Sequence

from disent.auditing.findings import listed
from disent.reports.groups import Group
from disent.reports.study import Study
from disent.reports.text import MOST_NAMED
from disent.utils.text import count

# Choosing by UDR did worse than chance in three of four labelled sweeps: see docs/measurements.md.
NO_CHOICE = "Without labels, no number says which setting is best: seeds tend to agree more as a model explains less."
WHAT_TO_DO = "Choose by the traversals and by the detail that you need, and rely on the latents that recur."


def without_labels(study: Study, ranking: Mapping[Group, str]) -> list[str]:
    ranked = study.ranked("udr")
    if not study.headline:
        return [
            f"These runs have no scores, as when the data has no factors, and no UDR: {study.groups[0].no_udr}.",
            "Reconstruction cannot choose among settings, since it always favours the weakest regulariser.",
        ]
    if len(ranked) > 1:
        tied = [group for group, word in ranking.items() if not word.endswith("behind")]
        behind = [group for group in ranked if group not in tied]
        lines = [f"Seeds agree most on their latents for {_fit(tied[:1])}."]
        lines += [f"Tied with it, as far as these seeds can show: {_fit(tied[1:])}."] if tied[1:] else []
        lines += [f"They agree less for {_fit(behind)}."] if behind else []
    elif ranked:
        lines = [f"UDR can judge only {_fit(ranked)}, so there is nothing to compare it with."]
    else:
        lines = ["UDR can judge no setting."]
    aside = [group for group in study.groups if group not in ranked]
    for group in aside[:MOST_NAMED]:
        fault = f"has collapsed, so its UDR does not count: {group.collapse}"
        lines.append(f"{group.label} {fault if group.collapse else f'has no UDR: {group.no_udr}'}.")
    lines += [f"{count(len(aside) - MOST_NAMED, 'more setting')} cannot be judged."] if aside[MOST_NAMED:] else []
    return [NO_CHOICE, *lines, WHAT_TO_DO]


def _fit(groups: Sequence[Group]) -> str:
    def spelt(group: Group) -> str:
        explained = group.estimate("explained")
        share = f", {explained.mean:z.0%} of the variance explained" if explained.seeds else ""
        return f"{group.label} (UDR {group.estimate('udr').mean:.2f}{share})"

    return listed([spelt(group) for group in groups], MOST_NAMED)

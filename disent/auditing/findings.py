"""What each failed assumption does to the scores, and how to say it."""

from collections.abc import Sequence
from dataclasses import dataclass

from disent.metrics import Report, about

MCC = ("mcc_pearson", "mcc_spearman")
R2 = ("r2", "r2_ridge")


@dataclass(frozen=True)
class Finding:
    """One reason for doubt. Its message gives the evidence in one sentence, then the effect and what to do."""

    kind: str
    metrics: list[str]  # the score keys, among those computed, that it makes misleading
    message: str


@dataclass(frozen=True)
class Effect:
    advice: str
    high: Sequence[str] = ()  # score keys that read too high
    low: Sequence[str] = ()
    unreliable: Sequence[str] = ()  # score keys that can move either way
    voids: Sequence[str] | None = ()  # score keys that the evidence itself puts in doubt; None for all of them

    def finding(self, kind: str, evidence: str, report: Report) -> Finding:
        keys = [key for key in report.scores if self.voids is None or key in self.voids]
        sides = []
        for verdict, affected in [("too high", self.high), ("too low", self.low), ("unreliable", self.unreliable)]:
            if computed := [key for key in affected if key in report.scores]:
                keys += computed
                sides.append(f"{listed([about(key, report.about).title for key in computed])} {verdict}")
        effect = f" This can make {', and '.join(sides)}." if sides else ""
        return Finding(kind, keys, f"{evidence}.{effect} {self.advice[0].upper()}{self.advice[1:]}.")


# The directions are those of the stress suite's curves.
DEPENDENT = Effect(
    "purity × coverage allows for related factors",
    high=(*MCC, *R2, "irs", "dci_completeness", "dci_informativeness"),
    low=("mig", "sap_continuous", "modularity", "info_m", "info_c", "info_e", "factor_vae_score"),
)
DEPENDENT_AND_MIXED = Effect(  # a code that follows x + y tells much about x, if x and y go together
    DEPENDENT.advice, high=(*DEPENDENT.high, "mig"), low=("modularity", "info_m", "info_c", "info_e")
)
REDUNDANT = Effect(
    "exclude that factor, or read purity × coverage, which does not ask for it",
    low=("mig", *R2, "dci_disentanglement", "dci_completeness", "sap_continuous", "info_e", "factor_vae_score"),
)
MISSING = Effect(
    "coverage counts what is missing",
    high=(*MCC, "beta_vae_score", "modularity", "irs", "info_m", "purity"),
)
WIDE_AND_MIXED = Effect(
    "among many mixtures one resembles each factor by luck, so compare models of one width or read purity",
    high=("dci_disentanglement", "dci_completeness", *MCC, "factor_vae_score"),
)
WIDE_AND_PURE = Effect(
    "if a factor may have several latents, read DCI disentanglement or purity × coverage",
    low=("mig", "sap", "sap_continuous", "dci_completeness", "info_c", *MCC),
)
MIXED = Effect(
    "purity and MIG show the mixing",
    high=(*R2, *MCC, "beta_vae_score", "factor_vae_score", "modularity", "irs"),
)
BY_CLASS = Effect(
    "this is to be expected of an angle, if the classes have different symmetries",
    low=(*MCC, *R2, "sap_continuous", "purity", "purity_coverage"),
)
NONLINEAR = Effect("coverage allows for curves", low=("mcc_pearson", *R2, "sap_continuous", "mig"))
UNORDERED = Effect("MIG, DCI and purity × coverage fit no line, so read those", low=(*MCC, *R2, "sap_continuous"))
FEW_ROWS = Effect(
    "read each score against its chance level, or add rows",
    high=(*MCC, "dci_disentanglement", "dci_completeness", "irs", "info_e"),
    low=("mig", "modularity", "explicitness"),
)
OVERFITTED = Effect("read Ridge R² instead (the metric ridge), or add rows", voids=["r2"])
COLLAPSED = Effect(
    "try a smaller beta or other KL weight, a KL warm-up, a lower learning rate, or more steps", voids=None
)
REPEATED = Effect(
    "give groups (--group-column), drop the repeats, or read purity × coverage, which counts each once",
    high=("dci_informativeness", "explicitness", "info_e", *R2, *MCC, "beta_vae_score", "factor_vae_score"),
    unreliable=("mig", "info_m", "info_c", "dci_disentanglement", "dci_completeness"),
)


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names as they would be read out.

    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], most=3)
    ('a', 'a, b and c', 'a, b and 2 more')
    """
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

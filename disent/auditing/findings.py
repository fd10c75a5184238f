"""What each failed assumption does to the scores, and how to say it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

MCC = ("mcc_pearson", "mcc_spearman")


@dataclass(frozen=True)
class Finding:
    kind: str
    metrics: list[str]  # the score keys, among those computed, that it makes misleading
    message: str


@dataclass(frozen=True)
class Effect:
    high: Sequence[str] = ()  # score keys that read too high
    low: Sequence[str] = ()
    advice: str = "read purity_coverage"
    unreliable: Sequence[str] = ()  # score keys that can move either way
    consequence: str = ""  # said in place of a list of scores; every score is then in doubt

    def finding(self, kind: str, evidence: str, computed: Collection[str]) -> Finding:
        if self.consequence:
            return Finding(kind, list(computed), f"{evidence}. {self.consequence}; {self.advice}.")
        high, low, either = (
            [key for key in keys if key in computed] for keys in (self.high, self.low, self.unreliable)
        )
        verdicts = [("too high", high), ("too low", low), ("unreliable", either)]
        sides = [f"{listed(keys)} {verdict}" for verdict, keys in verdicts if keys]
        effect = f"This can make {', and '.join(sides)}" if sides else "This is not known to bias these scores"
        return Finding(kind, high + low + either, f"{evidence}. {effect}; {self.advice}.")


# The directions are those of the stress suite's curves.
DEPENDENT = Effect(
    high=(*MCC, "r2", "irs", "dci_completeness", "dci_informativeness"),
    low=("mig", "sap_continuous", "modularity", "info_m", "info_c", "info_e", "factor_vae_score"),
)
DEPENDENT_AND_MIXED = Effect(  # a code that follows x + y tells much about x, if x and y go together
    high=(*DEPENDENT.high, "mig"), low=("modularity", "info_m", "info_c", "info_e")
)
REDUNDANT = Effect(
    low=("mig", "r2", "dci_disentanglement", "dci_completeness", "sap_continuous", "info_e", "factor_vae_score"),
    advice="exclude the factor, or read purity_coverage, which does not ask for it",
)
MISSING = Effect(high=(*MCC, "beta_vae_score", "modularity", "irs", "info_m", "purity"), advice="read coverage")
WIDE_AND_MIXED = Effect(high=("dci_disentanglement", "dci_completeness", *MCC, "factor_vae_score"))
WIDE_AND_PURE = Effect(low=("mig", "sap", "sap_continuous", "dci_completeness", "info_c", *MCC, "factor_vae_score"))
WIDE_AND_COLLAPSED = Effect(  # as on the reference arrays, with and without those codes
    high=("dci_disentanglement", "dci_completeness"), low=("mig",), advice="read purity_coverage, which skips them"
)
MIXED = Effect(high=("r2", *MCC, "beta_vae_score", "factor_vae_score", "modularity", "irs"), advice="read purity")
NONLINEAR = Effect(low=("mcc_pearson", "r2", "sap_continuous", "mig"), advice="read coverage")
UNORDERED = Effect(low=(*MCC, "r2", "sap_continuous"), advice="read mig or purity_coverage")
FEW_ROWS = Effect(
    high=(*MCC, "dci_disentanglement", "dci_completeness", "irs", "info_e"),
    low=("mig", "modularity", "explicitness"),
    advice="read each score against its chance level, or add rows",
)
COLLAPSED = Effect(
    consequence="The scores describe faint posterior means that the model does not use",
    advice="try a smaller beta or other KL weight, a KL warm-up, a lower learning rate, or more steps",
)
REPEATED = Effect(
    high=("dci_informativeness", "explicitness", "info_e", "r2", *MCC, "beta_vae_score", "factor_vae_score"),
    unreliable=("mig", "info_m", "info_c", "dci_disentanglement", "dci_completeness"),
    advice="give groups (--group-column), drop the repeats, or read purity_coverage, which counts each once",
)
OUTLIERS = Effect(
    low=("mig", "mcc_pearson", "sap_continuous", "explicitness", "info_e"),
    high=("irs",),
    unreliable=("r2", "sap", "modularity", "info_m", "info_c", "beta_vae_score", "factor_vae_score"),
    advice="check those rows and score again without them, as the chance levels here were measured",
)


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names as they would be read out.

    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], most=3)
    ('a', 'a, b and c', 'a, b and 2 more')
    """
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

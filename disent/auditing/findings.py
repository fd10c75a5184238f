"""What each failed assumption does to the scores, and how to say it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from disent.metrics import HEADLINES, Report, about

MCC = ("mcc_pearson", "mcc_spearman")
R2 = ("r2", "r2_ridge")


@dataclass(frozen=True)
class Finding:
    """One reason for doubt.

    `message` gives the evidence in one sentence, then the effect and what to do. `summary` says the same of the
    headline scores alone, and is empty if the finding bears on none of them.
    """

    kind: str
    metrics: list[str]  # the score keys, among those computed, that it makes misleading
    message: str
    summary: str = ""


@dataclass(frozen=True)
class Effect:
    """What to do about a finding, and the keys of the scores on which it bears in each way."""

    advice: str
    high: Sequence[str] = ()
    low: Sequence[str] = ()
    unreliable: Sequence[str] = ()  # they can move either way
    blind: Sequence[str] = ()  # they should fall, and may not
    lowered: Sequence[str] = ()  # they fall, and rightly so
    voids: Sequence[str] | None = ()  # the evidence itself puts them in doubt; None for all

    def finding(self, kind: str, evidence: str, report: Report) -> Finding:
        voided = report.scores if self.voids is None else self.voids
        misled = [
            key for key in (*voided, *self.high, *self.low, *self.unreliable, *self.blind) if key in report.scores
        ]
        bearing = [key for key in (*misled, *self.lowered) if key in HEADLINES and key in report.scores]
        summary = self._say(evidence, bearing, report) if bearing or self.voids is None else ""
        return Finding(kind, misled, self._say(evidence, report.scores, report), summary)

    def _say(self, evidence: str, keys: Container[str], report: Report) -> str:
        sentences = [evidence]
        for sentence, affected in [
            ("this lowers {}", self.lowered),
            ("this can make {} too high", self.high),
            ("this can make {} too low", self.low),
            ("this makes {} unreliable", self.unreliable),
            ("{} can stay high in spite of it", self.blind),
        ]:
            if titles := [about(key, report.about).title for key in affected if key in keys]:
                sentences.append(sentence.format(listed(titles)))
        # A title keeps its case: β is not Β.
        return " ".join(f"{s[0].upper() if s[0].isascii() else s[0]}{s[1:]}." for s in [*sentences, self.advice])


# The directions are those of the stress suite's curves.
DEPENDENT = Effect(
    "if you can, score rows in which the factors are independent",
    high=(*MCC, *R2, "irs", "dci_completeness", "dci_informativeness"),
    low=("sap_continuous", "modularity", "info_m", "info_c", "info_e", "factor_vae_score"),
    unreliable=["mig"],  # it falls for a pure code, and rises for x + y if x and y go together
)
REDUNDANT = Effect(
    "exclude whichever of these factors you want no latent for",
    low=("mig", *R2, "dci_disentanglement", "dci_completeness", "sap_continuous", "info_e", "factor_vae_score"),
)
MISSING = Effect(
    "read coverage, which counts what is missing",
    lowered=("mig", "coverage"),
    blind=(*MCC, "beta_vae_score", "modularity", "irs", "info_m"),
)
MISSING_FROM_VAE = replace(MISSING, advice="a smaller beta or more steps may help")
WIDE_AND_MIXED = Effect(
    "among many mixtures one resembles each factor by luck, so compare only models with as many latents",
    high=("dci_disentanglement", "dci_completeness", *MCC, "factor_vae_score"),
)
WIDE_AND_PURE = Effect(
    "if several latents for one factor suit you, read DCI disentanglement, which allows them",
    low=("mig", "sap", "sap_continuous", "dci_completeness", "info_c", *MCC),
)
MIXED = Effect(
    "to see whether a change reduces the mixing, read MIG or DCI disentanglement",
    blind=(*R2, *MCC, "beta_vae_score", "factor_vae_score", "modularity", "irs"),
)
BY_CLASS = Effect(
    "expect it of an angle whose classes have different symmetries, and judge such a latent one class at a time",
    low=(*MCC, *R2, "sap_continuous"),
)
NONLINEAR = Effect("read DCI or coverage, which fit no line", low=("mcc_pearson", *R2, "sap_continuous"))
UNORDERED = Effect("read MIG or DCI, which fit no line", low=(*MCC, *R2, "sap_continuous"))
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
    "let disent choose the split, which keeps repeats together, or read coverage, which counts each once",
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

"""What a run records, as typed values: results.json and the entries of history.json. Null is read as NaN."""

import math
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from disent.utils.files import plain

Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
Status = Literal["pending", "running", "interrupted", "failed", "finished"]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow", defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        """As in the file: only what was recorded, with None for NaN."""
        return dict(plain(self.model_dump(exclude_unset=True)))


class Leakage(_Part):
    """How well a condition can be predicted from the codes."""

    measure: Literal["accuracy", "r2"]
    predicted: Number  # by the latents in use
    predicted_by_all: Number = math.nan  # where some are inactive
    chance: Number


class PinCheck(_Part):
    """How well a pin holds on labelled images that it did not use."""

    used: int
    checked: int
    measure: Literal["correlation", "mean cosine", "accuracy"]
    holds: Number
    chance: Number


class Diagnostics(_Part):
    """What needs no labels. One that a run did not record is NaN."""

    reconstruction: Number = math.nan  # nats an image
    reconstruction_seen: Number = math.nan  # where `reconstruction` is of held-out images
    explained: Number = math.nan  # the share of the images' variance that is reconstructed
    explained_pca: Number = math.nan  # the same for PCA, with a component for each latent
    explained_on: str = ""  # "held_out" or "training" images
    kl: Number = math.nan
    kl_per_latent: list[Number] = []
    active: int | None = None
    total_correlation: Number = math.nan
    conditions: dict[str, Leakage] = {}
    pins: dict[str, PinCheck] = {}

    def scalars(self) -> dict[str, float]:
        """The single numbers that were recorded."""
        recorded = self.model_dump(exclude_unset=True)
        return {key: float(value) for key, value in recorded.items() if isinstance(value, int | float)}


class Information(_Part):
    """Mutual information between latents and factors, over each factor's entropy."""

    latents: list[str]
    factors: list[str]
    shares: list[list[Number]]  # (latents, factors)


class Attribution(Information):
    """The share of each latent's variance that each factor explains instead, and labels such as "x + y"."""

    labels: list[str | None]
    rows: list[int] = []  # that each factor's shares rest on


class Validation(_Part):
    step: int
    scores: dict[str, Number] = {}
    diagnostics: Diagnostics = Diagnostics.model_construct()
    information: Information | None = None  # only in older runs
    attribution: Attribution | None = None


class About(_Part):
    metric: str = ""
    range: list[Number] = [math.nan, math.nan]  # an open end is NaN
    higher_is_better: bool


class RecordedLatent(_Part):
    name: str
    kind: str
    period: float | None = None


class RecordedFinding(_Part):
    kind: str
    metrics: list[str]  # the score keys that it bears on
    message: str
    summary: str = ""  # the same of the headline scores alone; empty if it bears on none


class RecordedAudit(_Part):
    chance: dict[str, Number] = {}
    intervals: dict[str, list[Number]] = {}
    perfect: dict[str, Number] = {}
    findings: list[RecordedFinding] = []


class Results(Validation):
    """The run's state, and its latest validation with the details of that report."""

    status: Status
    error: str | None = None
    signal: int | None = None
    stopped_early: bool = False
    seconds: Number = math.nan
    device: str = ""
    versions: dict[str, str] = {}
    reasons: dict[str, str] = {}  # score key -> why it is undefined
    notes: list[str] = []
    per_factor: dict[str, dict[str, Number]] = {}
    settings: dict[str, Any] = {}
    about: dict[str, About] = {}
    latents: list[RecordedLatent] = []
    audit: RecordedAudit | None = None

"""The built-in metrics by name, and the reading of a `metrics=` list."""

from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import Any

from disent.errors import DisentError, unknown
from disent.metrics.base import UNBOUNDED, About, Metric
from disent.metrics.beta_vae import beta_vae
from disent.metrics.coverage import coverage
from disent.metrics.dci import dci
from disent.metrics.downstream import downstream
from disent.metrics.explicitness import explicitness
from disent.metrics.factor_vae import factor_vae
from disent.metrics.infomec import infomec
from disent.metrics.irs import irs
from disent.metrics.mcc import mcc
from disent.metrics.mig import mig
from disent.metrics.modularity import modularity
from disent.metrics.r2 import r2, ridge
from disent.metrics.sap import sap
from disent.metrics.unfairness import unfairness

METRICS: dict[str, Metric] = {
    "beta_vae": beta_vae,
    "factor_vae": factor_vae,
    "mig": mig,
    "dci": dci,
    "mcc": mcc,
    "r2": r2,
    "ridge": ridge,
    "sap": sap,
    "modularity": modularity,
    "explicitness": explicitness,
    "irs": irs,
    "infomec": infomec,
    "coverage": coverage,
}
ON_REQUEST = {"downstream": downstream, "unfairness": unfairness}  # what codes are good for; never run by default

Choice = str | Callable[..., Any]  # a name, a dotted path, a Metric, or a function of a Sample
Choices = Choice | Iterable[Choice] | None


def built_in() -> dict[str, Metric]:
    return METRICS | ON_REQUEST


def split_names(given: Any) -> list[Any]:
    """A list of names, from text with commas or from a list. Whatever is not text passes through.

    >>> split_names("mig, r2"), split_names(["mig,dci", len])
    (['mig', 'r2'], ['mig', 'dci', <built-in function len>])
    """
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    return [name for item in given for name in split_names(item)] if isinstance(given, Iterable) else [given]


def resolve_metrics(metrics: Choices = None) -> list[Metric]:
    """The metrics that a `metrics=` list names, each once and in its order. None means all of `METRICS`."""
    if metrics is None:
        metrics = list(METRICS)
    if not (choices := split_names(metrics)):
        raise DisentError(f"no metric was chosen; choose from: {', '.join(built_in())}")
    chosen = list({found.function: found for found in map(_resolve, choices)}.values())
    for what, used in [
        ("score key", [key for metric in chosen for key in metric.keys]),
        ("name", [metric.name for metric in chosen]),
    ]:
        if repeated := [name for name in used if used.count(name) > 1]:
            raise DisentError(f"two of the metrics have the {what} {repeated[0]!r}")
    return chosen


def score_keys(metrics: Choices = None) -> list[str]:
    """The keys that `Report.scores` will have.

    >>> score_keys(["mig", "mcc"])
    ['mig', 'mcc_pearson', 'mcc_spearman']
    """
    return [key for metric in resolve_metrics(metrics) for key in metric.keys]


def _resolve(choice: Any) -> Metric:
    found = _look_up(choice) if isinstance(choice, str) else choice
    if isinstance(found, Metric):
        return found
    if not callable(found):
        raise DisentError(f"a metric is a name or a function of a sample, and {choice!r} is neither")
    name = getattr(found, "__name__", type(found).__name__)
    return Metric(name, found, {name: About(name, "", UNBOUNDED, None, None)})


def _look_up(name: str) -> Any:
    known = built_in()
    if name in known:
        return known[name]
    if "." in name:
        try:
            return resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise DisentError(f"cannot import the metric {name!r}: {error}") from error
    for owner, metric in known.items():
        if name in getattr(metric, "keys", ()):
            raise DisentError(f"{name!r} is a score of the metric {owner!r}; choose from: {', '.join(known)}")
    raise unknown("metric", name, known)

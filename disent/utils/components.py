"""Building a model, a network or a dataset from its part of a config, without Hydra."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any, TypeVar

from disent.errors import DisentError, unknown

T = TypeVar("T")


def build(group: str, spec: Any, base: type[T], **given: Any) -> T:
    """Call the class that `spec["_target_"]` names with the other keys but `name` and `fingerprint`, which describe it.

    Configs also come out of checkpoints, so nothing but a subclass of `base` is ever called.
    """
    if not isinstance(spec, Mapping) or not isinstance(spec.get("_target_"), str):
        raise DisentError(f"the {group} config needs a _target_ that names a class")
    try:
        target = pkgutil.resolve_name(spec["_target_"])
    except (ImportError, AttributeError, ValueError) as error:
        raise DisentError(
            f"cannot import the {group} {spec['_target_']}: {error}. "
            "Your own modules are found in the current folder, in --config-dir and on PYTHONPATH"
        ) from error
    if not (isinstance(target, type) and issubclass(target, base)):
        raise DisentError(f"the {group} {spec['_target_']} is not a subclass of {base.__name__}")
    if inspect.isabstract(target):
        raise DisentError(
            f"the {group} {spec['_target_']} lacks {', '.join(sorted(vars(target)['__abstractmethods__']))}"
        )

    options = {key: value for key, value in spec.items() if key not in ("_target_", "name", "fingerprint")}
    valid = [name for name in _keywords(target) if name not in given]
    for key in options:
        if key not in valid:
            raise unknown(f"{group} setting", key, valid)
    try:
        inspect.signature(target).bind(**options, **given)
    except TypeError as error:
        raise DisentError(f"cannot build the {group} {spec['_target_']}: {error}") from error
    return target(**options, **given)


def _keywords(target: type) -> list[str]:
    """A constructor's keywords, following **options up to the parents that receive them."""
    names: list[str] = []
    for parent in target.__mro__:
        if "__init__" in vars(parent):
            parameters = list(inspect.signature(vars(parent)["__init__"]).parameters.values())[1:]
            names += [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
            if all(p.kind != p.VAR_KEYWORD for p in parameters):
                break
    return list(dict.fromkeys(names))

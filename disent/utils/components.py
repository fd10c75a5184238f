"""From a config's `_target_` to an object and back, without Hydra."""

import inspect
import os
import pkgutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from disent.errors import DisentError, unknown

T = TypeVar("T")

UNSAVED = "_unsaved_"  # lists the arguments that were Python objects, which no config can hold
_HYDRA_KEYS = ("_target_", "_partial_", "_convert_", "_recursive_")


class Component:
    """A model, network or dataset remembers its constructor's arguments, so that a checkpoint can build it again."""

    _call: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        vars(self)["_call"] = args, kwargs
        return self


def arguments(component: Component, defaults: bool = True) -> dict[str, Any]:
    """What it was built with, by name, and optionally those of its defaults that a config can hold."""
    signature = inspect.signature(component.__init__)  # type: ignore[misc]
    bound = signature.bind_partial(*component._call[0], **component._call[1])
    usual = {name: p.default for name, p in signature.parameters.items() if defaults and p.default is not p.empty}
    named = {name: value for name, value in usual.items() if name in savable(usual)}
    for name, value in bound.arguments.items():
        named |= value if signature.parameters[name].kind == inspect.Parameter.VAR_KEYWORD else {name: value}
    return named


def to_spec(target: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """The config that `build` turns into `target(**options)`.

    >>> to_spec(dict, {"sizes": (1, 2), "key": len})
    {'_target_': 'builtins.dict', 'sizes': [1, 2], '_unsaved_': ['key']}
    """
    package = ".".join(target.__module__.split(".")[:2])  # the public name, which outlives a move between files
    public = package.startswith(("disent.", "torch.")) and getattr(pkgutil.resolve_name(package), target.__name__, None)
    module = package if public is target else target.__module__
    return {"_target_": f"{module}.{target.__qualname__}", **savable(options)}


def savable(options: Mapping[str, Any]) -> dict[str, Any]:
    """As plain values. The names of those that a config cannot hold are listed under UNSAVED."""
    kept: dict[str, Any] = {}
    for name, value in options.items():
        try:
            kept[name] = _plain(value)
        except TypeError:
            kept.setdefault(UNSAVED, []).append(name)
    return kept


def _plain(value: Any) -> Any:
    if getattr(value, "shape", None) == ():  # a NumPy or torch scalar
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    raise TypeError(type(value))


def find_own_modules(config_dir: str | os.PathLike[str] | None) -> None:
    """Let a `_target_` name a module in --config-dir or in the current folder. Installed packages come first."""
    folders = [str(Path(folder).absolute()) for folder in (config_dir, Path.cwd()) if folder]
    sys.path += [folder for folder in folders if folder not in sys.path]


def resolve(group: str, spec: Any, base: type[T]) -> type[T]:
    """The class that a config names. Configs also come out of checkpoints, so it must be a subclass of `base`."""
    if isinstance(spec, Mapping) and UNSAVED in spec:
        raise DisentError(
            f"the {group} {spec.get('_target_')} was built in Python from objects that no file can hold "
            f"({', '.join(spec[UNSAVED])}): build it again and pass it to disent's Python functions"
        )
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
    return target


def build(group: str, spec: Any, base: type[T], /, labels: Sequence[str] = ("name", "fingerprint"), **given: Any) -> T:
    """Call the class that `spec` names with `given` and the other keys, but for `labels`, which only describe it."""
    target = resolve(group, spec, base)
    options = {key: value for key, value in spec.items() if key not in (*_HYDRA_KEYS, *labels)}
    names, open_ended = keywords(target)
    valid = [name for name in names if name not in given]
    for key in options:
        if key in given or (key not in valid and not open_ended):
            raise unknown(f"{group} setting", key, valid)
    try:
        return target(**options, **given)
    except TypeError as error:
        if "__init__()" not in str(error):  # Python's words for arguments that do not fit, here or in a parent
            raise
        raise DisentError(f"cannot build the {group} {spec['_target_']}: {error}") from error


def keywords(target: type) -> tuple[list[str], bool]:
    """A constructor's keywords, following **options up to the parents; and whether some library takes any others.

    Another library's class may hand its **options to anything, as WandbLogger does to `wandb.init`.
    """
    parameters = list(_parameters(target))
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    open_ended = not issubclass(target, Component) and any(p.kind == p.VAR_KEYWORD for p in parameters)
    return list(dict.fromkeys(names)), open_ended


def defaults_of(target: type) -> dict[str, Any]:
    """Of those keywords that have one. Where a class and its parent both name a keyword, the class decides."""
    first: dict[str, Any] = {}
    for parameter in _parameters(target):
        first.setdefault(parameter.name, parameter.default)
    return {name: default for name, default in first.items() if default is not inspect.Parameter.empty}


def _parameters(target: type) -> Iterator[inspect.Parameter]:
    for parent in target.__mro__[:-1]:
        if "__init__" in vars(parent):
            parameters = list(inspect.signature(vars(parent)["__init__"]).parameters.values())[1:]
            yield from parameters
            if not issubclass(target, Component) or all(p.kind != p.VAR_KEYWORD for p in parameters):
                return

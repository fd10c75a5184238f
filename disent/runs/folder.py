"""A run's folder: the one place that knows its layout and its format. It needs neither torch nor Hydra."""

import io
import json
import os
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml
from pydantic import BaseModel, ValidationError

from disent.errors import DisentError, check_format
from disent.runs.migrations import CONFIG_ENDS, migrate_config
from disent.runs.results import Results, Validation
from disent.utils.files import to_json, write_bytes, write_text

T = TypeVar("T", bound=BaseModel)

CONFIG_FORMAT = 4
RECORDS_FORMAT = 1  # results, history and codes have only gained keys
_END_MARK = r"^\.\.\.\s*\Z"  # YAML's own, so that any cut shows


class Damaged(DisentError):
    """A file that is there, but is not what disent wrote."""


def format_of(content: Any, path: Path, newest: int) -> int:
    """Refuse what disent did not write, and what a newer disent wrote."""
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise Damaged(f"{path} is damaged or was not written by disent: it has no format number")
    check_format(path, content["format"], newest)
    return content["format"]


def _inside(name: str) -> cached_property[Path]:
    return cached_property(lambda run: run.folder / name)


@dataclass(frozen=True)
class Run:
    folder: Path

    config_file = _inside("config.yaml")
    results_file = _inside("results.json")
    history_file = _inside("history.json")
    codes_file = _inside("codes.npz")
    checkpoint = _inside("checkpoints/last.ckpt")
    pictures = _inside("traversals")
    traversal = _inside("traversals/grid.png")
    tiles_file = _inside("traversals.npz")  # the same traversals as data
    names_file = _inside("names.yaml")
    log_file = _inside("train.log")  # what the run printed, when it is part of a sweep
    lock_file = _inside(".lock")
    progress_file = _inside(".progress")  # the current step, for a sweep's progress bars

    @classmethod
    def holding(cls, path: Path) -> "Run | None":
        """The run of a folder or of its last checkpoint. Any other file belongs to none."""
        if path.is_dir():
            return cls(path)
        run = cls((path if len(path.parts) > 2 else path.absolute()).parent.parent)
        return run if run.checkpoint.absolute() == path.absolute() else None

    def exists(self) -> bool:
        own = (self.config_file, self.results_file, self.history_file, self.codes_file, self.checkpoint, self.pictures)
        return any(path.exists() for path in own)

    def remove_partial_files(self) -> None:
        """What a kill in the middle of a write left behind."""
        for folder in (self.folder, self.checkpoint.parent, self.pictures):
            for file in folder.glob(".*.partial"):
                file.unlink()

    def is_signed(self) -> bool:
        """Other tools write these names too, but only disent's begin with a format. One whole file is enough."""
        for file in (self.config_file, self.results_file, self.history_file):
            with suppress(OSError), file.open("rb") as stream:
                if re.match(rb'format: \d|\{\s*"format": \d', stream.read(32)):
                    return True
        return self.config_file.exists() and (self.lock_file.exists() or self.codes_file.exists())  # all are damaged

    def config(self) -> dict[str, Any]:
        config, text = self._read(self.config_file, CONFIG_FORMAT)
        if not re.search(CONFIG_ENDS.get(number := config.pop("format"), _END_MARK), text, re.MULTILINE):
            raise Damaged(f"{self.config_file} is damaged: its end is cut off")
        return migrate_config(config, number)

    def write_config(self, config: Mapping[str, Any]) -> None:
        values = {"format": CONFIG_FORMAT, **config}
        write_text(self.config_file, yaml.safe_dump(values, sort_keys=False, allow_unicode=True, explicit_end=True))

    def results(self) -> dict[str, Any]:
        """results.json as plain values."""
        if not self.results_file.exists():
            return {"format": RECORDS_FORMAT, "status": "pending", "step": 0, "scores": {}}
        return self._read(self.results_file)[0]

    def read_results(self) -> Results:
        return _typed(Results, self.results(), self.results_file)

    def update_results(self, **changes: Any) -> None:
        write_text(self.results_file, to_json(self.results() | changes))

    def history(self) -> list[dict[str, Any]]:
        return [validation.to_dict() for validation in self.read_history()]

    def read_history(self) -> list[Validation]:
        if not self.history_file.exists():
            return []
        validations = self._read(self.history_file)[0].get("validations")
        if not isinstance(validations, list):
            raise Damaged(f"{self.history_file} is damaged: it has no list of validations")
        return [_typed(Validation, validation, self.history_file) for validation in validations]

    def write_history(self, validations: Sequence[Validation | Mapping[str, Any]]) -> None:
        entries = [entry.to_dict() if isinstance(entry, Validation) else entry for entry in validations]
        write_text(self.history_file, to_json({"format": RECORDS_FORMAT, "validations": entries}))

    def set_aside_damaged_records(self) -> None:
        """A resume makes the results anew from the checkpoint, and starts another history."""
        for read, file in [(self.read_results, self.results_file), (self.read_history, self.history_file)]:
            try:
                read()
            except Damaged:
                file.replace(file.with_suffix(".damaged"))

    def latent_names(self) -> dict[str, str]:
        """What the user calls the latents: the model's name for one -> theirs."""
        if not self.names_file.exists():
            return {}
        try:
            names = yaml.load(self.names_file.read_bytes(), yaml.BaseLoader) or {}  # every value stays text
        except yaml.YAMLError as error:
            raise DisentError(f"cannot read {self.names_file}: {' '.join(str(error).split())}") from error
        if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
            raise DisentError(f"{self.names_file} must have a line for each named latent, such as z0: smile")
        return {latent: name for latent, name in names.items() if name}

    def write_latent_names(self, names: Mapping[str, str]) -> None:
        write_text(self.names_file, yaml.safe_dump(dict(names), sort_keys=False, allow_unicode=True))

    def codes(self) -> tuple[np.ndarray, np.ndarray]:
        """(rows, latents) codes of images that runs on the same data share, and each latent's KL or NaN."""
        try:
            with np.load(self.codes_file, allow_pickle=False) as arrays:
                number, codes, kl = int(arrays["format"]), arrays["codes"], arrays["kl"]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise DisentError(f"{self.codes_file} is missing or damaged") from error
        check_format(self.codes_file, number, RECORDS_FORMAT)
        return codes, kl

    def write_codes(self, codes: np.ndarray, kl: np.ndarray) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, format=RECORDS_FORMAT, codes=codes, kl=kl)
        write_bytes(self.codes_file, buffer.getvalue())

    def _read(self, path: Path, newest: int = RECORDS_FORMAT) -> tuple[dict[str, Any], str]:
        try:
            text = path.read_text(encoding="utf-8")
            loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
            content = json.loads(text) if path.suffix == ".json" else yaml.load(text, loader)
        except FileNotFoundError:
            raise DisentError(f"{self.folder} is not a run's folder: {path.name} is missing") from None
        except OSError as error:
            raise DisentError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, yaml.YAMLError) as error:
            raise Damaged(f"{path} is damaged: {' '.join(str(error).split())}") from error
        format_of(content, path, newest)
        return content, text


def _typed(kind: type[T], content: Any, path: Path) -> T:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise Damaged(f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg'].lower()}") from error


def find_runs(folder: Path) -> Iterator[Run]:
    """The runs at or below a folder, by name, damaged ones included."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        run, real = Run(Path(parent)), os.path.realpath(parent)
        if real in seen:  # a link back into the tree
            folders.clear()
        elif {run.config_file.name, run.results_file.name} & set(files) and run.is_signed():
            folders.clear()
            yield run
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        seen.add(real)

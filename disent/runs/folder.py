"""A run's folder: the one place that knows its layout and its format. It needs neither torch nor Hydra."""

import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from disent.errors import DisentError, check_format
from disent.runs.migrations import migrate_config
from disent.utils.files import to_json, write_bytes, write_text

CONFIG_FORMAT = 2
RECORDS_FORMAT = 1  # results, history and codes have only gained keys

# These say where a run goes and how it is watched. Beyond rounding and noise, they do not change its result.
INCIDENTAL = (
    *("run_dir", "sweep_dir", "config_dir", "resume", "chdir", "logger", "scoring.batch_size"),
    *("log_every", "checkpoint_every", "val_every"),
    *("trainer.threads", "trainer.accelerator", "trainer.compile", "trainer.profiler", "trainer.detect_anomaly"),
    *("trainer.enable_progress_bar", "trainer.enable_model_summary", "trainer.num_sanity_val_steps"),
)


class Damaged(DisentError):
    """A file that is there, but is not what disent wrote."""


def format_of(content: Any, path: Path, newest: int) -> int:
    """Refuse what disent did not write, and what a newer disent wrote."""
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise Damaged(f"{path} is damaged or was not written by disent: it has no format number")
    check_format(path, content["format"], newest)
    return content["format"]


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """
    >>> flatten({"model": {"beta": 4}, "seed": 0})
    {'model.beta': 4, 'seed': 0}
    """
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """The flat part of a config that decides a run's result."""
    kept = {key: value for key, value in config.items() if key not in INCIDENTAL}
    return {key: value for key, value in flatten(kept).items() if key not in INCIDENTAL}


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def holding(cls, path: Path) -> "Run | None":
        """The run of a folder or of its last checkpoint. Any other file belongs to none."""
        if path.is_dir():
            return cls(path)
        run = cls((path if len(path.parts) > 2 else path.absolute()).parent.parent)
        return run if run.checkpoint.absolute() == path.absolute() else None

    @property
    def config_file(self) -> Path:
        return self.folder / "config.yaml"

    @property
    def results_file(self) -> Path:
        return self.folder / "results.json"

    @property
    def history_file(self) -> Path:
        return self.folder / "history.json"

    @property
    def codes_file(self) -> Path:
        return self.folder / "codes.npz"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoints" / "last.ckpt"

    @property
    def pictures(self) -> Path:
        return self.folder / "traversals"

    @property
    def traversal(self) -> Path:
        return self.pictures / "grid.png"

    @property
    def log_file(self) -> Path:
        """What the run printed, when it is part of a sweep."""
        return self.folder / "train.log"

    @property
    def lock_file(self) -> Path:
        return self.folder / ".lock"

    @property
    def progress_file(self) -> Path:
        """The current step, for a sweep's progress bars."""
        return self.folder / ".progress"

    def exists(self) -> bool:
        own = (self.config_file, self.results_file, self.history_file, self.codes_file, self.checkpoint, self.pictures)
        return any(path.exists() for path in own)

    def remove_partial_files(self) -> None:
        """What a kill in the middle of a write left behind."""
        for folder in (self.folder, self.checkpoint.parent, self.pictures):
            for file in folder.glob(".*.partial"):
                file.unlink()

    def config(self) -> dict[str, Any]:
        config = self._read(self.config_file, CONFIG_FORMAT)
        return migrate_config(config) if config.pop("format") == 1 else config

    def write_config(self, config: Mapping[str, Any]) -> None:
        text = yaml.safe_dump({"format": CONFIG_FORMAT, **config}, sort_keys=False, allow_unicode=True)
        write_text(self.config_file, text)

    def results(self) -> dict[str, Any]:
        """`status` is pending, running, interrupted, failed or finished. `scores` belong to `step`."""
        if not self.results_file.exists():
            return {"format": RECORDS_FORMAT, "status": "pending", "step": 0, "scores": {}}
        return self._read(self.results_file)

    def set_aside_damaged_records(self) -> None:
        """A resume makes the results anew from the checkpoint, and starts another history."""
        for read, file in [(self.results, self.results_file), (self.history, self.history_file)]:
            try:
                read()
            except Damaged:
                file.replace(file.with_suffix(".damaged"))

    def update_results(self, **changes: Any) -> None:
        write_text(self.results_file, to_json(self.results() | changes))

    def history(self) -> list[dict[str, Any]]:
        """For each validation in order: `step`, `scores` and `diagnostics`."""
        if not self.history_file.exists():
            return []
        validations = self._read(self.history_file).get("validations")
        if not isinstance(validations, list) or not all(isinstance(v, dict) and "step" in v for v in validations):
            raise Damaged(f"{self.history_file} is damaged: it has no list of validations")
        return validations

    def write_history(self, validations: list[dict[str, Any]]) -> None:
        write_text(self.history_file, to_json({"format": RECORDS_FORMAT, "validations": validations}))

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

    def _read(self, path: Path, newest: int = RECORDS_FORMAT) -> dict[str, Any]:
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
        return content


def find_runs(folder: Path) -> Iterator[Run]:
    """The runs at or below a folder, by name, damaged ones included."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        run, real = Run(Path(parent)), os.path.realpath(parent)
        if real in seen:  # a link back into the tree
            folders.clear()
        elif run.config_file.name in files or run.results_file.name in files:
            folders.clear()
            yield run
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        seen.add(real)

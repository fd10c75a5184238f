"""The one way to open a run: for the commands, for Python and for the Latents tab."""

import copy
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from disent.data import Dataset
from disent.data.files.public import PublicDataset
from disent.data.torch_dataset import as_dataset, build_dataset
from disent.errors import DisentError, unknown
from disent.evaluation import encoders
from disent.evaluation.evaluator import Evaluator
from disent.evaluation.pool import Pool
from disent.metrics import METRICS
from disent.models import Autoencoder, Encoding, Latent
from disent.runs import checkpoints
from disent.runs.config import Config
from disent.runs.folder import Run
from disent.runs.migrations import ADAM, same_data
from disent.runs.moving import locate_config_dir, locate_data
from disent.runs.results import Validation
from disent.runs.title import run_title
from disent.runs.trained import TrainedRun
from disent.utils.components import arguments, find_own_modules, keywords, resolve, savable
from disent.utils.hardware import choose_device
from disent.utils.terminal import say

PathName = str | os.PathLike[str]

_OWN_CLASS = re.compile(r"disent\.(models|data)\.[A-Z]\w*")


@dataclass
class OpenRun:
    """A model, with as much as is known of its training. Nothing is known of a bare model or function."""

    model: Any
    config: dict[str, Any]  # a plain Trainer's has only the model's parts
    run: Run | None = None  # the folder, if the model is that of its last checkpoint
    trusted: bool = True
    data_path: Path | None = None  # where the user says that its images are now
    home: Path | None = None  # the run's folder, or that of a checkpoint on its own

    @property
    def step(self) -> int | None:
        return self.model.step if isinstance(self.model, Autoencoder) else None

    @property
    def title(self) -> str:
        return run_title(self.config) if "data" in self.config else type(self.model).__name__

    @property
    def threads(self) -> int:
        """As in training, so that sums round alike."""
        return self.config.get("trainer", {}).get("threads", torch.get_num_threads())

    def latent_names(self) -> dict[str, str]:
        return self.run.latent_names() if self.run else {}

    def latents(self) -> list[Latent]:
        """Of one of disent's models, under the names that the user gave."""
        return encoders.renamed(self.model.latent_space, self.latent_names())

    def autoencoder(self, purpose: str) -> Autoencoder:
        """The model, if its codes are the latents that its decoder takes."""
        name = type(self.model).__name__
        if not isinstance(self.model, Autoencoder):
            raise DisentError(f"only a run or a disent.models.Autoencoder can be {purpose}, and a {name} is neither")
        if encoders.overrides_encode(self.model):
            raise DisentError(f"{name} cannot be {purpose}: it overrides encode, so its codes are not its latents")
        return self.model

    def saved_pool(self) -> Pool:
        """The codes of the latest validation, which need no images."""
        if self.run is None:
            raise DisentError("this needs the codes that a run's folder keeps, and a model or checkpoint has none")
        (codes, kl), latents = self.run.codes(), self.latents()
        if codes.shape[1] != len(latents):
            raise DisentError(f"{self.run.codes_file} has other latents than the checkpoint: resume the run")
        pool = Pool(latents, Encoding(torch.from_numpy(codes)))
        pool.kl = kl
        return pool

    def preparation(self) -> Dataset | dict[str, Any] | None:
        """What says how the run's images were prepared: its dataset if that is at hand, or else its `data` config."""
        if isinstance(self.run, TrainedRun):
            return self.run.dataset
        return self.data_config() if "data" in self.config else None

    def validation(self) -> Validation | None:
        """What the run recorded at the model's step."""
        with suppress(DisentError):  # damaged records need not stop anything that can do without them
            return next((one for one in self.run.read_history() if one.step == self.step), None) if self.run else None
        return None

    def data_config(self) -> dict[str, Any]:
        """With its paths as they are now."""
        return locate_data(self.config, self.home, self.data_path)

    def dataset(self, strict: bool = False, download: bool = True) -> Dataset:
        """The run's own data. With `strict`, data that has changed is refused."""
        if isinstance(self.run, TrainedRun) and self.data_path is None:
            return self.run.dataset
        if "data" not in self.config:
            raise DisentError(
                "only a run knows its data: give some, as in disent.evaluate(model, disent.data.DSprites()) "
                "or disent evaluate CHECKPOINT data=dsprites"
            )
        if not self.trusted:
            _refuse_foreign(self.config["data"])
        spec = self.data_config()
        target = resolve("data", spec, torch.utils.data.Dataset)
        if not download and issubclass(target, PublicDataset) and spec.get("path") is None:
            published = target.files[spec.get("variant") or next(iter(target.files))]
            if not published.place(spec.get("cache_dir")).is_file():
                raise DisentError(f"{target.title} has not been downloaded to this machine")
        path, advice = spec.get("path"), "say where they are now with --data PATH"
        if path and not Path(path).exists():
            raise DisentError(
                f"there is no {path}" if self.data_path else f"the run's images, {path}, are gone: {advice}"
            )
        dataset = build_dataset(spec)
        if not same_data(spec.get("fingerprint"), dataset.fingerprint()):
            if self.data_path is None and path != self.config["data"].get("path"):
                raise DisentError(f"the run's images have moved, and {path} holds others: {advice}")
            changed = "the data's images or factors have changed since the run"
            if strict:
                raise DisentError(changed)
            say(f"warning: {changed}, so its scores will not repeat")
        self.restore_split(dataset)
        return dataset

    def restore_split(self, dataset: Dataset) -> bool:
        """Hold out none of the images that the run trained on. If nothing says which those were, False: no share is."""
        if (self.home and dataset.keep_split(self.home)) or not (share := arguments(dataset).get("test_share")):
            return True
        recorded = self.config.get("data", {})
        if share == recorded.get("test_share") and same_data(recorded.get("fingerprint"), dataset.fingerprint()):
            return True
        dataset.drop_test_share()
        return False

    def evaluator(self, data: Any = None, metrics: Sequence[Any] | None = None, **scoring: Any) -> Evaluator:
        """A run brings its own data, metrics and scoring settings, and what is given replaces them."""
        valid = [name for name in keywords(Evaluator)[0] if name not in ("dataset", "metrics")]
        if wrong := [key for key in scoring if key not in valid]:
            raise unknown("scoring option", wrong[0], valid)
        data = self.dataset() if data is None else data
        if "data" not in self.config:
            return Evaluator(data, list(METRICS) if metrics is None else metrics, **scoring)
        config = Config.parse(self.config)
        own = self.run.metrics if isinstance(self.run, TrainedRun) else config.metrics
        dataset, options = (
            copy.copy(as_dataset(data)),
            config.scoring.options() | scoring,
        )  # the caller's keeps its split
        named, notes = savable(arguments(dataset)).get("hold_out"), []
        if named and named != config.data.get("hold_out"):
            notes.append("The run had another data.hold_out, so it may have seen the held-out rows.")
        if not self.restore_split(dataset):
            unsure = "nothing says which of these images the run trained on"
            if options["distribution"] == "held_out" and not named:
                raise DisentError(f"{unsure}, so none can be scored as held out: name some with data.hold_out")
            notes.append(f"No test share is set aside, since {unsure}.")
        evaluator = Evaluator(dataset, own if metrics is None else metrics, **options)
        evaluator.notes += notes
        return evaluator


def open_run(
    source: Any,
    config_dir: PathName | None = None,
    accelerator: str | None = None,
    trusted: bool = True,
    data_path: PathName | None = None,
) -> OpenRun:
    """`source` is a run, its folder or a checkpoint; anything else is taken for a model or a function of images.

    A user's classes are looked for in `config_dir`, by default the run's, and in the current folder. Unless the run
    is `trusted`, only disent's own are imported. With an `accelerator` the model is moved there. `data_path` is
    where the run's images are now.
    """
    device = accelerator and choose_device(accelerator)
    if isinstance(source, Run | str | os.PathLike):
        path = source.folder if isinstance(source, Run) else Path(source)
        checkpoint = checkpoints.read(path)
        config, home = checkpoint["config"], path if path.is_dir() else path.absolute().parent
        home = home.parent if Run(home.parent).checkpoint.parent == home else home
        if trusted:
            find_own_modules(config_dir or locate_config_dir(config, home))
        else:
            _refuse_foreign([config["model"], config["network"]])
            checkpoint["config"] = config | {"optimizer": ADAM}  # never used, so never imported
        # The model of a `TrainedRun` may have been trained further since, in another run.
        model = checkpoints.restore(checkpoint, copy.deepcopy(source.model) if isinstance(source, TrainedRun) else None)
        run = source if isinstance(source, Run) else Run.holding(path)
        run = run if run and run.config_file.exists() else None
        opened = OpenRun(model.eval(), config, run, trusted, None if data_path is None else Path(data_path), home)
    else:
        opened = OpenRun(source, {})
    if device and isinstance(opened.model, torch.nn.Module):
        opened.model.to(device)
    return opened


def _refuse_foreign(node: Any) -> None:
    if isinstance(node, Mapping):
        if "_target_" in node and not _OWN_CLASS.fullmatch(str(node["_target_"])):
            raise DisentError(
                f"{node['_target_']} is not one of disent's classes. If you trust this run, start disent board with "
                "--config-dir DIR (or tensorboard with --disent_config_dir DIR)"
            )
        node = list(node.values())
    for item in node if isinstance(node, list | tuple) else []:
        _refuse_foreign(item)

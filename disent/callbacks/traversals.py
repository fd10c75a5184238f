"""Latent traversals, reconstructions and samples at every validation epoch."""

import io
import os
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.loggers import Logger, MLFlowLogger, TensorBoardLogger, WandbLogger
from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary

from disent.callbacks.base import EvaluationCallback, step_of
from disent.callbacks.scores import Scores
from disent.errors import DisentError
from disent.evaluation.evaluator import Evaluator
from disent.evaluation.pictures import Pictures, draw_data, draw_pictures
from disent.utils.terminal import say


class Traversals(EvaluationCallback):
    """Draws with the module's `encode` and `decode`, which returns images in [0, 1]. The latest are `pictures`.

    They go to TensorBoard, MLflow and W&B, and as files to `folder`: by default traversals/ in the Trainer's log_dir.
    In place of the dataset give a `Scores` that comes earlier among the callbacks, to share its codes and scores.
    The caption begins with `title`, by default the name of the module's class.
    """

    needs, prefix, draws = ("encode", "decode"), "traversals", True

    def __init__(
        self, dataset: Any, folder: str | os.PathLike[str] | None = None, title: str = "", **options: Any
    ) -> None:
        self.scores = dataset if isinstance(dataset, Scores) else None
        self.evaluator = self.scores.evaluator if self.scores else Evaluator(dataset, ["mig"], **options)
        self.folder, self.title = folder, title
        self.pictures: Pictures | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero and step_of(trainer, module) == 0 and self.section == self.prefix:
            log_pictures(trainer.loggers, "data", {"images.png": draw_data(self.evaluator.dataset)}, 0)

    def evaluate(self, trainer: Trainer, module: LightningModule) -> None:
        folder = self.folder or Path(trainer.log_dir or ".", self.section)  # log_dir needs every rank
        if trainer.is_global_zero:
            step, pool = step_of(trainer, module), (self.scores and self.scores.pool) or self.evaluator.encode(module)
            report = (self.scores and self.scores.report) or self.evaluator.score(pool)
            title = self.title or type(module).__name__
            self.pictures = draw_pictures(module, self.evaluator, pool, step, title, report.scores)
            try:
                self.pictures.save(folder)
            except DisentError as error:  # the training is worth more than its pictures
                say(f"warning: {error}")
            log_pictures(trainer.loggers, self.section, self.pictures.files, step)


def log_pictures(loggers: Sequence[Logger], section: str, files: Mapping[str, bytes], step: int) -> None:
    for logger, (name, content) in product(loggers, files.items()):
        tag, picture = f"{section}/{Path(name).stem}", Image.open(io.BytesIO(content))
        if isinstance(logger, TensorBoardLogger):  # a PNG or GIF as it is: `add_video` would need moviepy
            image = Summary.Image(height=picture.height, width=picture.width, encoded_image_string=content)
            logger.experiment._get_file_writer().add_summary(Summary(value=[Summary.Value(tag=tag, image=image)]), step)
        elif isinstance(logger, WandbLogger) and picture.format == "PNG":
            logger.log_image(tag, [picture], step)
        elif isinstance(logger, MLFlowLogger) and picture.format == "PNG":
            logger.experiment.log_image(logger.run_id, picture, f"{tag}/{step}.png")

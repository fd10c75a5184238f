"""Latent traversals, reconstructions and samples at every validation epoch."""

import io
import os
from pathlib import Path
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.loggers import MLFlowLogger, TensorBoardLogger, WandbLogger
from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary

from disent.callbacks.base import EvaluationCallback, step_of
from disent.callbacks.scores import Scores
from disent.evaluation.evaluator import Evaluator
from disent.evaluation.pictures import Pictures, draw_data, draw_pictures


class Traversals(EvaluationCallback):
    """Draws with the module's `encode` and `decode`, which returns images in [0, 1]. The latest are `pictures`.

    They go to TensorBoard, MLflow and W&B, and as files to `folder`: by default traversals/ in the Trainer's log_dir.
    In place of the dataset give a `Scores` that comes earlier among the callbacks, to share its codes and scores.
    The caption begins with `title`, by default the name of the module's class.
    """

    needs, prefix = ("encode", "decode"), "traversals"

    def __init__(
        self, dataset: Any, folder: str | os.PathLike[str] | None = None, title: str = "", **options: Any
    ) -> None:
        self.scores = dataset if isinstance(dataset, Scores) else None
        self.evaluator = self.scores.evaluator if self.scores else Evaluator(dataset, ["mig"], **options)
        self.folder, self.title = folder, title
        self.pictures: Pictures | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero and step_of(trainer, module) == 0 and self.section == self.prefix:
            log_picture(trainer, "data/images", draw_data(self.evaluator.dataset), 0)

    def evaluate(self, trainer: Trainer, module: LightningModule) -> None:
        folder = self.folder or Path(trainer.log_dir or ".", self.section)  # log_dir needs every rank
        if trainer.is_global_zero:
            step, pool = step_of(trainer, module), (self.scores and self.scores.pool) or self.evaluator.encode(module)
            scores = self.scores.report.scores if self.scores and self.scores.report else None
            self.pictures = draw_pictures(module, self.evaluator, pool, step, title=self.title, scores=scores)
            self.pictures.save(folder)
            for name, content in self.pictures.files.items():
                log_picture(trainer, f"{self.section}/{Path(name).stem}", content, step)


def log_picture(trainer: Trainer, tag: str, content: bytes, step: int) -> None:
    picture = Image.open(io.BytesIO(content))
    for logger in trainer.loggers:
        if isinstance(logger, TensorBoardLogger):  # a PNG or GIF as it is: `add_video` would need moviepy
            image = Summary.Image(height=picture.height, width=picture.width, encoded_image_string=content)
            logger.experiment._get_file_writer().add_summary(Summary(value=[Summary.Value(tag=tag, image=image)]), step)
        elif isinstance(logger, WandbLogger) and picture.format == "PNG":
            logger.log_image(tag, [picture], step)
        elif isinstance(logger, MLFlowLogger) and picture.format == "PNG":
            logger.experiment.log_image(logger.run_id, picture, f"{tag}/{step}.png")

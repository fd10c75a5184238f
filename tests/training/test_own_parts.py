"""A user's own schedulers, callbacks, frozen layers and arguments in a run."""

import signal

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint
from models.test_plain_trainer import RISING, SPRITES, labelled, make, trainer
from PIL import Image
from support import events, results, same
from torch.utils.data import TensorDataset

import disent
from disent import DisentError
from disent.callbacks import Scores, Traversals
from disent.cli import main
from disent.data import Sprites, TorchDataset
from disent.models import BetaVAE, Small
from disent.runs.checkpoints import build_model
from disent.runs.settings import as_built

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
FEW = {"train_rows": 40, "test_rows": 20}


def run(model, folder, steps=2, **options):
    quick = {"batch_size": 4, "accelerator": "cpu", "scoring": FEW | {"audit": False}}
    return disent.train(model, SPRITES, steps, ["mig"], folder, **quick | options)


@pytest.mark.slow
def test_a_resume_needs_the_same_schedules_and_outlives_a_late_ctrl_c(tmp_path):
    given = {"beta": {"schedule": "linear", "start": 9, "end": 1}, "warmup": 0.5}
    press = LambdaCallback(on_validation_start=lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        run(make(**given), tmp_path, np.int64(2), seed=np.arange(3)[1], callbacks=press)
    for other, key in [({"beta": 4}, "beta"), ({"warmup": 1}, "warmup"), ({"lr": RISING}, "lr")]:
        with pytest.raises(DisentError, match=f"{key}.* but the run that is resumed"):
            disent.train(make(**given | other), SPRITES, resume=tmp_path, callbacks=[])
    with pytest.raises(DisentError, match=r"warmup is 1\.0, but"):
        disent.train(make(beta=given["beta"]), SPRITES, resume=tmp_path, callbacks=[])
    assert disent.train(make(**given), SPRITES, resume=tmp_path, callbacks=[]).model.step == 2


class Supervised(BetaVAE):
    uses_labels = True

    def forward(self, images, factors):
        self.terms["loss/matched"] = (images == SPRITES.render(factors)).float().mean()
        return super().forward(images)


@pytest.mark.slow
def test_a_model_that_uses_labels_is_given_its_images_own(tmp_path):
    run(make(Supervised), tmp_path, log_every=1, val_every=2)
    assert [event.value for event in events(tmp_path).Scalars("loss/matched")] == [1, 1]


class Strong(BetaVAE):
    def __init__(self, strength=1.0, **options):
        super().__init__(beta=strength, **options)


def test_an_argument_that_a_subclass_passes_itself_is_recorded_and_cannot_be_set(tmp_path):
    (built,) = as_built([run(make(Strong, strength=9), tmp_path, val_every=2).config()])
    assert built["model"]["beta"] == 9
    with pytest.raises(DisentError, match="multiple values for keyword argument 'beta'"):
        build_model(built, SPRITES.shape)


class OnPlateau(BetaVAE):
    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.01)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", patience=0)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "monitor": "validation/loss"}}


@pytest.mark.slow
def test_a_plateau_scheduler_resumes_exactly(tmp_path):
    whole = run(make(OnPlateau), tmp_path / "whole", 3, val_every=1)
    run(make(OnPlateau), tmp_path / "parts", 2, val_every=1)
    parts = disent.train(make(OnPlateau), SPRITES, 3, resume=tmp_path / "parts")
    assert whole.model.trainer.optimizers[0].param_groups[0]["lr"] < 0.01
    assert same(whole.model.state_dict(), parts.model.state_dict())


@pytest.mark.slow
def test_a_second_scores_and_traversals_keep_apart_from_the_runs(tmp_path):
    own = Scores(Sprites(32, fixed={"shape": 0}), ["mig"], **FEW)
    done = run(make(), tmp_path, callbacks=[own, Traversals(own)], profiler="simple", val_every=2)
    assert own.report.scores["mig"] != done.scores["mig"]
    for tag, value in [("metrics/mig", done.scores["mig"]), ("metrics_2/mig", own.report.scores["mig"])]:
        assert [event.value for event in events(tmp_path).Scalars(tag)] == pytest.approx([value])
    assert len({path.read_bytes() for path in tmp_path.glob("traversals*/grid.png")}) == 2
    assert "training_step" in (tmp_path / "fit-profile.txt").read_text()


class Normalised(Small):
    def __init__(self, shape, latents=3):
        super().__init__(shape, latents)
        self.encoder = torch.nn.Sequential(torch.nn.BatchNorm2d(1), self.encoder)


def test_a_run_keeps_its_own_weights_and_a_frozen_layer_stays_frozen(tmp_path):
    model = BetaVAE(network=Normalised(SPRITES.shape), lr=0.02)
    norm = model.network.encoder[0].eval()
    first = run(model, tmp_path / "first")
    assert norm.running_mean == 0
    assert run(model, tmp_path / "second").scores != first.scores == disent.evaluate(first).scores
    with pytest.raises(DisentError, match="span 0 to 255"):
        disent.evaluate(first, TensorDataset(255 * SPRITES.render(rows := SPRITES.examples(60)), torch.tensor(rows)))


@pytest.mark.slow
def test_a_monitor_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(DisentError, match="val_loss"):
        run(make(), tmp_path, callbacks=ModelCheckpoint(monitor="val_loss"))
    assert results(tmp_path)["status"] == "failed"


def test_manual_optimisation_moves_the_schedules():
    class Manual(BetaVAE):
        def training_step(self, batch):
            self.optimizers().zero_grad()
            self.manual_backward(self(batch[0]))
            self.optimizers().step()

    model = make(Manual, beta=RISING)
    model.automatic_optimization = False
    trainer(max_epochs=1).fit(model, labelled())
    assert model.beta(model.step) == 4


@pytest.mark.slow
def test_an_assigned_rate_is_used_and_saved_and_the_command_scores_the_checkpoint(tmp_path, capsys):
    model, fit, file = make(), trainer(max_steps=1), tmp_path / "plain.ckpt"
    model.lr = 0.03
    fit.fit(model, labelled())
    fit.save_checkpoint(file)
    assert fit.optimizers[0].param_groups[0]["lr"] == 0.03
    assert BetaVAE.load_from_checkpoint(file).lr(0) == disent.load(file).lr(0) == 0.03
    assert main(["evaluate", str(file), "data=sprites", "data.size=32", "--metrics", "mig", "--no-audit"]) == 0
    assert "mig" in capsys.readouterr().out


def test_sixteen_bit_images_and_a_frames_columns():
    ramp = np.linspace(0, 65535, 256).astype(np.uint16).reshape(16, 16)
    data = TorchDataset([(Image.fromarray(ramp), [1, 2])], factor_names=pd.Index(["a", "b"]))
    assert data.factor_names == ["a", "b"]
    assert data[0][0].numpy() == pytest.approx(ramp[None] / 65535)

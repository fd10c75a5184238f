"""A run records what was really trained."""

import errno
import json
import warnings
from pathlib import Path

import pytest
import torch
import yaml
from lightning.pytorch import Callback
from support import history, tiny, train
from torch import nn

import disent
from disent.cli import main
from disent.data import DSprites, Sprites
from disent.models import BetaVAE, Small
from disent.runs.folder import Run
from disent.runs.settings import differences
from disent.training import describing
from disent.training.build_trainer import quiet_lightning
from disent.utils.files import write_text

DATA = Sprites(size=32)
ROWS = {"train_rows": 80, "test_rows": 40}


def new():
    return BetaVAE(network=Small(DATA.shape, latents=2))


def fit(folder, model, **options):
    usual = {"steps": 2, "val_every": 100, "batch_size": 4, "metrics": ["mig"], "scoring": ROWS | {"audit": False}}
    return disent.train(model, DATA, run_dir=folder, **usual | options)


def printed_config(capsys, *overrides):
    assert main(["train", "--cfg", "job", *overrides]) == 0
    return yaml.safe_load(capsys.readouterr().out)


def swap_activation(model):
    name = next(name for name, layer in model.network.encoder.named_children() if "LU" in type(layer).__name__)
    setattr(model.network.encoder, name, nn.Tanh())


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [
        swap_activation,
        lambda model: model.network.decoder.append(nn.Dropout(0.5)),
        lambda model: model.network.decoder.append(nn.Conv2d(1, 1, 1)),
        lambda model: setattr(model, "regularizer", lambda q: 100 + q.kl),
    ],
)
def test_an_edited_model_is_refused_before_anything_is_written(edit, tmp_path):
    edit(model := new())
    with pytest.raises(disent.DisentError, match="changed after it was built"):
        fit(tmp_path / "run", model)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_model_that_is_trained_further_is_no_other_seed(tmp_path):
    for seed in (0, 1):
        first = fit(tmp_path / f"first-{seed}", new(), seed=seed)
        again = fit(tmp_path / f"again-{seed}", disent.load(first.folder) if seed else first.model, seed=seed + 2)
        origin = again.config()["origin"]
        assert "origin" not in first.config()
        assert (origin["how"], origin["run"], origin["step"]) == ("trained further", str(first.folder), 2)
    assert list(disent.compare(tmp_path).summary.query("score == 'mig'")["seeds"]) == [2, 2]


def test_a_dataset_takes_the_name_of_its_preset():
    model = BetaVAE(network=Small((3, 64, 64)))
    names = [describing.describe(model, DSprites(*style))["data"]["name"] for style in [(), ("color",), ("noisy",)]]
    assert names == ["dsprites", "color_dsprites", "noisy_dsprites"]


def test_val_every_is_a_setting_only_where_it_can_stop_the_run(capsys):
    def differing(*overrides):
        return list(differences(*(printed_config(capsys, *overrides, f"val_every={every}") for every in (10, 20))))

    assert differing("callbacks=early_stopping") == ["val_every"]
    assert differing("callbacks=model_checkpoint") == []


@pytest.mark.parametrize("prefix", ["", "+", "++"])
def test_a_schedule_replaces_the_presets_whole(prefix, capsys):
    config = printed_config(capsys, "experiment=fast", prefix + "model.warmup={schedule: linear, start: 0.1, end: 1}")
    assert config["model"]["warmup"] == {"schedule": "linear", "start": 0.1, "end": 1, "steps": config["steps"]}


def test_a_guess_about_an_encoders_output_is_noted():
    def notes(encoder):
        return " ".join(disent.evaluate(encoder, DATA, "mig, r2", audit=False, **ROWS).report.notes)

    def codes(images):
        return images.mean(2)[:, 0, 10:16]

    assert "taken for means and log-variances" in notes(lambda images: (codes(images), -codes(images)))
    assert "returns 2 × 3 numbers" in notes(lambda images: codes(images).view(-1, 2, 3))
    assert "The encoder" not in notes(lambda images: codes(images)[..., None, None])


def test_only_lightnings_advice_is_silenced():
    from lightning.pytorch.utilities.warnings import PossibleUserWarning

    with warnings.catch_warnings(record=True) as caught, quiet_lightning():
        warnings.warn_explicit("more workers", PossibleUserWarning, "a.py", 1, "lightning.pytorch.trainer")
        warnings.warn_explicit("a wandb run is in progress", UserWarning, "b.py", 1, "lightning.pytorch.loggers.wandb")
        warnings.warn_explicit("Traceback of forward call", UserWarning, "c.py", 1, "torch.autograd.graph")
    assert [str(one.message)[:7] for one in caught] == ["a wandb", "Traceba"]


@pytest.mark.slow
def test_a_clean_stop_is_no_failure_in_mlflow(tmp_path):
    import signal

    from lightning.pytorch.loggers import MLFlowLogger

    class Stop(Callback):
        def on_train_start(self, *_):
            signal.raise_signal(signal.SIGTERM)

    logger = MLFlowLogger(tracking_uri=f"sqlite:///{tmp_path}/mlflow.db", artifact_location=str(tmp_path / "files"))
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "run", new(), steps=9, callbacks=Stop(), logger=logger)
    assert logger.experiment.get_run(logger.run_id).info.status == "KILLED"


def test_a_missing_folder_cannot_be_resumed(tmp_path):
    with pytest.raises(disent.DisentError, match="no run to resume"):
        fit(tmp_path / "gone", new(), resume=tmp_path / "gone")
    with pytest.raises(disent.DisentError, match="stays in its folder"):
        fit(tmp_path / "gone", new(), resume=tmp_path)


def test_a_failed_write_names_its_file(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match=r"No space left.*results\.json'"):
        write_text(tmp_path / "results.json", "{}")


@pytest.mark.slow
def test_a_picture_that_cannot_be_drawn_does_not_fail_the_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("disent.evaluation.recording.draw_pictures", lambda *_, **__: 1 / 0)
    results = fit(tmp_path, new()).read_results()
    assert (results.status, list(results.scores)) == ("finished", ["mig", "mig_aligned"])
    assert "could not be drawn: ZeroDivisionError" in capsys.readouterr().err


def test_a_lightning_that_counts_otherwise_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("lightning.pytorch.Trainer.global_step", property(lambda _: 7))
    assert main(["train", *tiny(), f"run_dir={tmp_path}"]) == 1
    assert "keeps its step counters in another way" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["fast", "pose", "textbook", "paper"])
def test_every_recipe_validates_at_least_eight_times(recipe, capsys):
    for steps in ([], ["steps=100"], ["steps=1999"]):
        config = printed_config(capsys, f"experiment={recipe}", *steps)
        assert 8 <= config["steps"] // config["val_every"] <= 30


@pytest.mark.slow
def test_added_validations_are_quick_and_leave_the_weights_alone(tmp_path):
    common = ["data=sprites", "data.size=32", "steps=8", "metrics=[mig,sap,dci]"]
    often, once = train(tmp_path / "often", *common, "val_every=null"), train(tmp_path / "once", *common)
    scores = [set(entry["scores"]) for entry in history(often)]
    assert len(scores) == 8
    assert all("mig" in keys and "dci_disentanglement" not in keys for keys in scores[:-1])
    assert history(often)[-1] == history(once)[-1]
    assert all(map(torch.equal, *(disent.load(run).state_dict().values() for run in (often, once))))


def test_a_record_of_the_wrong_type_names_its_key(tmp_path):
    Run(tmp_path).results_file.write_text(
        json.dumps({"format": 1, "status": "finished", "step": 1, "scores": {"a": "1"}})
    )
    with pytest.raises(disent.DisentError, match=r"results\.json is damaged: scores\.a"):
        Run(tmp_path).read_results()

"""What a Hydra and Lightning user would try on the command line."""

import csv
import importlib.util

import lightning
import pytest
import torch
import yaml
from lightning.pytorch import Callback
from support import events, history, results, same, saved_step, tiny, train, weights

import disent
from disent.cli import main
from disent.models import BetaVAE

SMALL = ["data=sprites", "data.size=32"]
STOPPING = "+callbacks.stop={_target_: lightning.pytorch.callbacks.EarlyStopping, monitor: metrics/mig, min_delta: 1}"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_the_checkpoint_is_lightnings_own(tmp_path):
    run = train(tmp_path / "run", *SMALL, "model.beta={schedule: linear, start: 12, end: 0}", "optimizer=adamw")
    model = BetaVAE.load_from_checkpoint(run / "checkpoints" / "last.ckpt")
    assert (model.step, model.beta(3)) == (6, 6)
    assert same(model.state_dict(), weights(run))
    assert type(model.configure_optimizers()) is torch.optim.AdamW

    trainer = lightning.Trainer(max_steps=8, accelerator="cpu", logger=False, enable_checkpointing=False)
    trainer.fit(model, disent.data.DataModule(disent.data.Sprites(32), 4), ckpt_path=run / "checkpoints" / "last.ckpt")
    assert model.step == trainer.global_step == 8


@pytest.mark.slow
def test_clipping_and_another_optimiser_bound_a_step(tmp_path):
    (tmp_path / "mine" / "optimizer").mkdir(parents=True)
    (tmp_path / "mine" / "optimizer" / "sgd.yaml").write_text("_target_: torch.optim.SGD\n_partial_: true\n")
    options = [*SMALL, "--config-dir=mine", "optimizer=sgd", "optimizer.lr=0.5", "+trainer.gradient_clip_val=0.1"]
    before = weights(train(tmp_path / "run", *options, "steps=1"))
    assert main(["train", f"resume={tmp_path / 'run'}", "steps=2"]) == 0
    moved = torch.cat([(value - before[key]).flatten() for key, value in weights(tmp_path / "run").items()])
    assert moved.norm().item() == pytest.approx(0.5 * 0.1, rel=1e-3)


@pytest.mark.slow
def test_accumulation_and_mixed_precision_clipping_resume_exactly(tmp_path):
    options = [*SMALL, "trainer.accumulate_grad_batches=2", "trainer.gradient_clip_val=9", "trainer.precision=bf16"]
    whole, parts = train(tmp_path / "a", *options, "steps=4", "log_every=1"), train(tmp_path / "b", *options, "steps=1")
    assert main(["train", f"resume={parts}", "steps=4"]) == 0
    assert same(weights(whole), weights(parts))
    assert [event.step for event in events(whole).Scalars("loss/total")] == [1, 2, 3, 4]


@pytest.mark.slow
def test_early_stopping_finishes_a_run_and_keeps_its_count_over_a_resume(tmp_path, capsys):
    run = train(tmp_path / "run", *SMALL, STOPPING, "steps=4", "val_every=2")
    assert main(["train", f"resume={run}", "steps=99"]) == 0
    assert "stopped it at step 8 of 99" in capsys.readouterr().out
    assert [entry["step"] for entry in history(run)] == [2, 4, 6, 8]  # the first, and a patience of three
    assert (results(run)["status"], saved_step(run)) == ("finished", 8)
    assert disent.compare(run).runs["status"].tolist() == ["finished"]


@pytest.mark.slow
def test_lightnings_callbacks_and_the_csv_logger_share_the_runs_axis(tmp_path):
    monitor = "+callbacks.rates._target_=lightning.pytorch.callbacks.LearningRateMonitor"
    options = ["logger=csv", "callbacks=model_checkpoint", monitor, "steps=4", "val_every=2", "log_every=2"]
    run = train(tmp_path / "run", *SMALL, *options).rename(tmp_path / "moved")
    assert main(["train", f"resume={run}", "steps=6"]) == 0
    rows = [row for file in sorted(run.glob("csv/*/metrics.csv")) for row in csv.DictReader(file.open())]
    for key in ("metrics/mig", "loss/total", "validation/loss"):
        logged = [(event.step, pytest.approx(event.value)) for event in events(run).Scalars(key)]
        assert [(int(row["step"]), float(row[key])) for row in rows if row[key]] == logged
        assert [step for step, _ in logged] == [2, 4, 6]
    assert {event.step for event in events(run).Scalars("lr-Adam")} >= {2, 4, 6}
    assert disent.evaluate(run / "checkpoints" / "step-4.ckpt").scores["mig"] == history(run)[1]["scores"]["mig"]


@pytest.mark.slow
def test_mlflow_on_a_local_store(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    from mlflow import MlflowClient

    run = train(tmp_path / "run", *SMALL, "logger=mlflow")
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (logged,) = client.search_runs([client.get_experiment_by_name("disent").experiment_id])
    assert (logged.info.status, logged.info.run_name) == ("FINISHED", "run")
    assert logged.data.metrics["metrics/mig"] == results(run)["scores"]["mig"]
    assert logged.data.params["model/beta"] == "4"
    assert [file.path for file in client.list_artifacts(logged.info.run_id, "traversals/grid")] == [
        "traversals/grid/6.png"
    ]
    assert events(run).Scalars("metrics/mig")


def test_wandb_is_offline_and_names_its_extra(capsys, monkeypatch):
    assert main(["train", "--cfg", "job", "logger=[csv,wandb]"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["logger"]["wandb"]["offline"] is True
    monkeypatch.setattr("lightning.pytorch.loggers.wandb._WANDB_AVAILABLE", False)
    assert main(["train", *tiny("logger=wandb")]) == 1
    assert "[wandb] extra" in capsys.readouterr().err


class Hoarder(Callback):
    def state_dict(self):
        return {"spec": importlib.util.find_spec("json")}


def test_a_state_that_could_not_be_read_back_is_refused_at_once(tmp_path):
    data = disent.data.Sprites(32)
    with pytest.raises(disent.DisentError, match="ModuleSpec"):
        disent.train(BetaVAE(network=disent.models.Small(data.shape)), data, 9, [], tmp_path, [Hoarder()])


@pytest.mark.slow
def test_hydras_resolvers_and_folders(tmp_path, capsys):
    (tmp_path / "mine" / "experiment").mkdir(parents=True)
    (tmp_path / "mine" / "experiment" / "named.yaml").write_text(
        "# @package _global_\n"
        "hydra:\n"
        "  run: {dir: '${hydra:runtime.cwd}/${hydra:runtime.choices.model}-${now:%Y}'}\n"
        "  sweep: {dir: many, subdir: 'job${hydra:job.num}/${seed}'}\n"
        "  output_subdir: .hydra\n"
        "  job: {chdir: true}\n"
        "logger: {_target_: lightning.pytorch.loggers.CSVLogger, save_dir: here}\n"
    )
    command = ["train", "--config-dir", "mine", *tiny(*SMALL, "experiment=named", "steps=1")]
    assert main(command) == 0
    (run,) = tmp_path.glob("beta_vae-2???")
    assert "experiment=named" in yaml.safe_load((run / ".hydra" / "overrides.yaml").read_text())
    assert list(run.glob("here/*/*/metrics.csv"))
    assert main([*command, "run_dir=chosen"]) == 0
    assert results(tmp_path / "chosen")["status"] == "finished"
    assert main([*command, "-m", "seed=7"]) == 0
    assert results(tmp_path / "many" / "job0" / "7")["status"] == "finished"
    assert (tmp_path / "many" / "job0" / "7" / ".hydra" / "config.yaml").exists()


def test_scores_do_not_depend_on_the_scoring_batch_size():
    sizes, data = [], disent.data.Sprites(32, style="noisy")

    def corners(images):
        sizes.append(len(images))
        return images[:, 0, ::15, 16]

    found = [disent.evaluate(corners, data, ["mig"], train_rows=300, test_rows=100, batch_size=n) for n in (32, 256)]
    assert found[0].scores == found[1].scores
    assert [size for size in sizes if size > 2] == [32] * 12 + [16, 256, 144]  # two images probe the output's form


@pytest.mark.slow
def test_a_torchvision_dataset_with_transforms_as_the_data_target(tmp_path):
    from torchvision.utils import save_image

    sprites = disent.data.Sprites(32)
    for row in range(0, len(sprites), len(sprites) // 40):
        image, factors = sprites[row]
        (folder := tmp_path / "pictures" / str(factors[0].item())).mkdir(parents=True, exist_ok=True)
        save_image(image, folder / f"{row}.png")
    (tmp_path / "mine" / "data").mkdir(parents=True)
    (tmp_path / "mine" / "data" / "own.yaml").write_text(
        "_target_: torchvision.datasets.ImageFolder\nroot: pictures\n"
        "transform:\n  _target_: torchvision.transforms.Compose\n  transforms:\n"
        "    - {_target_: torchvision.transforms.RandomCrop, size: 16}\n"
        "    - {_target_: torchvision.transforms.ToTensor}\n"
    )
    options = ["--config-dir=mine", "data=own"]
    whole, parts = train(tmp_path / "a", *options), train(tmp_path / "b", *options, "steps=2")
    assert main(["train", f"resume={parts}", "steps=6"]) == 0
    assert same(weights(whole), weights(parts))
    assert disent.load(whole).network.shape == (3, 16, 16)
    assert disent.evaluate(whole).scores == results(whole)["scores"]
    assert main(["train", *tiny(*options), "data.transform._target_=subprocess.Popen"]) == 1

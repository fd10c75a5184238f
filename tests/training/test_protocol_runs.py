"""Pairs, discrete latents and factorised support in whole runs."""

import lightning
import pandas as pd
import pytest
import torch
from support import refusal, results, same, tiny, train, weights

import disent
from disent import DisentError, models
from disent.cli import main
from disent.data import DataModule, Sprites, TorchDataset

DATA = ["data=sprites", "data.size=32", "data.correlate=[[x,y,0.9]]", "scoring.distribution=independent"]
RUNS = {
    "ada_gvae": ["model.changed=[1,2]"],
    "joint_vae": ["+model.capacity.steps=5", "+model.class_capacity.steps=5"],
    "qlae": [],
    "factorized_support": ["model.latent_pairs=2"],
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for model, options in RUNS.items():
        train(folder / model, f"model={model}", *DATA, *options, "steps=5")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("model", RUNS)
def test_an_extended_run_equals_an_unbroken_one(model, study, tmp_path):
    before = weights(train(tmp_path, f"model={model}", *DATA, *RUNS[model], "steps=2", "metrics=[]"))
    assert main(["train", f"resume={tmp_path}", "steps=5"]) == 0
    assert same(weights(study / model), weights(tmp_path))
    assert not same(before, weights(tmp_path))


@pytest.mark.slow
def test_reports_say_what_the_latents_are_and_leave_out_a_kl_that_there_is_not(study):
    joint, qlae = results(study / "joint_vae"), results(study / "qlae")
    assert [latent["name"] for latent in joint["latents"]] == ["z0", "z1", "c0"]
    assert joint["diagnostics"]["kl"] == pytest.approx(sum(joint["diagnostics"]["kl_per_latent"]))
    assert ({latent["kind"] for latent in qlae["latents"]}, qlae["diagnostics"]["kl"]) == ({"quantized"}, None)
    assert main(["compare", str(study)]) == 0
    table = pd.read_csv(study / "runs.csv")
    assert (len(table), table["kl"].count(), table["mig"].count()) == (4, 3, 4)


def test_data_without_pairs_is_refused_before_anything_is_written(tmp_path, capsys):
    assert "must share" in refusal(capsys, "train", *tiny("model=ada_gvae", "model.changed=5"), f"run_dir={tmp_path}/a")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_pairs_from_groups_in_python(tmp_path):
    class Recording(models.AdaGVAE):
        def forward(self, images, partners):
            seen.extend((images - partners).mean((1, 2, 3)).abs().tolist())
            return super().forward(images, partners)

    seen, images = [], [torch.full((1, 16, 16), grey) for grey in (0, 0.125, 0.5, 0.625)]
    data = TorchDataset(images, groups=["dark", "dark", "light", "light"])
    model = Recording(network=models.Small(data.shape, 3))
    disent.train(model, data, 2, [], tmp_path, batch_size=4, accelerator="cpu")
    assert set(seen) == {0.125}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_in_a_plain_trainer_the_data_module_asks_the_model_for_its_pairs():
    def fit(**options):
        torch.manual_seed(0)
        model = models.AdaGVAE(network=models.Small((1, 32, 32), 3), changed=options.pop("model", None))
        quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
        trainer = lightning.Trainer(accelerator="cpu", max_steps=2, limit_val_batches=0, **quiet)
        trainer.fit(model, DataModule(Sprites(32), 4, **options))
        return model.state_dict()

    assert same(fit(model=3), fit(changed=3))
    assert not same(fit(model=3), fit())
    with pytest.raises(DisentError, match="but 2 for the DataModule"):
        fit(model=3, changed=2)

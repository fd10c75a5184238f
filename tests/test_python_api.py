"""disent.train, evaluate, traverse and compare, from a script."""

import os
import random
import re
import signal

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from support import ROOT, events, results, same, train, weights
from torch.utils.data import DataLoader, TensorDataset

import disent
from disent import DisentError
from disent.cli import main
from disent.data import DSprites, Sprites, TorchDataset
from disent.metrics import METRICS, About, metric, score_keys
from disent.models import BetaVAE, Small

QUICK = {"batch_size": 8, "accelerator": "cpu", "scoring": {"train_rows": 200, "test_rows": 100, "audit": False}}


def make(shape=(1, 32, 32), **options):
    torch.manual_seed(0)
    return BetaVAE(network=Small(shape, 3), **options)


def centroid(images):
    moments = torch.stack([images.sum((1, axis)) @ torch.arange(64.0) for axis in (2, 3)], dim=1)
    return (moments / images.sum((1, 2, 3))[:, None]).numpy()


class Noisy(torch.utils.data.Dataset):
    """Its transform draws from all three global generators."""

    def __len__(self):
        return 60

    def __getitem__(self, row):
        shade = (torch.rand(1, 16, 16) + np.random.rand() + random.random()) / 9
        return shade + (row % 3) / 3, row % 3


@pytest.mark.slow
def test_the_manuals_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(re.sub(r"steps=\d+", "steps=2", example), names)
    assert set(names["comparison"].summary["setting"]) == {"β=1", "β=4"}
    assert names["checked"].scores["mcc_pearson"] > 0.99


@pytest.mark.slow
def test_the_function_and_the_command_are_two_doors_to_one_run(tmp_path, capsys):
    command = train(tmp_path / "command", "data=sprites", "data.size=32", "model.beta=2")
    model, state = make(beta=2), torch.get_rng_state()
    run = disent.train(model, Sprites(32), steps=6, metrics=["mig"], run_dir=tmp_path / "python", **QUICK)
    assert torch.equal(state, torch.get_rng_state())
    assert run.model is model
    assert same(model.state_dict(), weights(command))
    assert run.scores == results(command)["scores"] == disent.evaluate(run).scores == disent.evaluate(run.folder).scores
    assert sorted(disent.compare(run, command).runs["status"]) == ["duplicate", "finished"]
    assert [event.step for event in events(run.folder).Images("data/images")] == [0]
    assert main(["train", f"resume={run.folder}", "steps=7"]) == 0
    assert main(["evaluate", str(run.folder), "--no-audit", "--batch-size", "50"]) == 0
    assert "Step 7" in capsys.readouterr().out


@pytest.mark.slow
def test_a_torch_dataset_is_interrupted_and_resumed_exactly(tmp_path, capsys):
    options, shape = QUICK | {"metrics": ["r2"]}, (1, 16, 16)
    whole = disent.train(make(shape), Noisy(), 6, run_dir=tmp_path / "whole", **options)
    press = LambdaCallback(on_after_backward=lambda _, model: model.step == 1 and os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt, match="resume="):
        disent.train(make(shape), Noisy(), 6, run_dir=tmp_path / "parts", callbacks=press, **options)
    with pytest.raises(DisentError, match=r"model\.beta is 9"):
        disent.train(make(shape, beta=9), Noisy(), resume=tmp_path / "parts")
    with pytest.raises(DisentError, match="the callback LambdaCallback"):
        disent.train(make(shape), Noisy(), resume=tmp_path / "parts")
    parts = disent.train(make(shape), Noisy(), resume=tmp_path / "parts", callbacks=[])
    assert same(whole.model.state_dict(), parts.model.state_dict())
    assert parts.scores == whole.scores == disent.evaluate(whole.folder, Noisy()).scores
    assert whole.scores["r2"] > 0.5
    assert main(["evaluate", str(whole.folder)]) == 1
    assert "built in Python" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_folder_renamed_in_training_is_named(tmp_path):
    move = LambdaCallback(
        on_after_backward=lambda _, model: model.step == 1 and (tmp_path / "a").rename(tmp_path / "b")
    )
    with pytest.raises(DisentError, match="was moved or deleted"):
        disent.train(make(), Sprites(32), 3, [], tmp_path / "a", callbacks=move, **QUICK)


@pytest.mark.slow
def test_any_function_gets_every_score_and_the_right_kinds():
    checked = disent.evaluate(centroid, DSprites(), train_rows=400, test_rows=200)
    assert list(checked.scores) == list(checked.chance) == score_keys(list(METRICS))
    assert checked.report.settings["kinds"]["orientation"] == "periodic"
    assert checked.report.per_factor["r2"]["x"] > 0.99
    assert "missing_factors" in [finding.kind for finding in checked.findings]


@metric({"error": About("Error", higher_is_better=False)})
def error(sample):
    return float(sample.spread.sum())


@pytest.mark.slow
def test_compare_ranks_a_lower_is_better_metric_the_right_way(tmp_path):
    runs = [disent.train(make(beta=b), Sprites(32), 3, [error], tmp_path / str(b), **QUICK) for b in (1, 1000)]
    assert results(runs[0].folder)["about"]["error"]["higher_is_better"] is False
    best = min(runs, key=lambda run: run.scores["error"])
    comparison = disent.compare(runs)
    assert comparison.verdicts[0].leaders() == {f"β={best.folder.name}": ["error"]}
    assert "Lower is better for Error" in comparison.save(tmp_path).read_text()


def test_disent_datasets_go_into_a_dataloader_with_their_distribution():
    images, factors = next(iter(DataLoader(DSprites(), 5, shuffle=True)))
    assert torch.equal(images, DSprites().render(factors))
    held = Sprites(32, hold_out=[{"shape": [0, 1]}])
    assert {held[row][1][0].item() for row in range(20)} == {2}
    with pytest.raises(IndexError):
        held[len(held)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (DataLoader(Noisy()), "pass its .dataset"),
        ("dsprites", "not a str"),
        (torch.randn(9, 1, 32, 32), "do not normalise"),
        (torch.rand(9, 32, 32, 3), r"not \(channels, height, width\)"),
        (torch.rand(9, 1, 16, 16), "the model takes images of shape"),
        ([{"pixels": torch.rand(1, 32, 32)}], "image"),
        ([(torch.rand(1, 32, 32), "cat")], "numbers for both"),
        ([torch.rand(1, 32, 32), torch.rand(1, 32, 48)] * 5, "a transform that resizes"),
        ([], "empty"),
    ],
)
def test_bad_data_is_named_before_anything_is_written(data, cause, tmp_path):
    with pytest.raises(DisentError, match=cause):
        disent.train(make(), data, 1, run_dir=tmp_path / "run", **QUICK)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: disent.train(torch.nn.Linear(1, 1), Sprites(32)), "your own Trainer"),
        (lambda: disent.train(make(), Sprites(32), max_epochs=3), "counts steps"),
        (lambda: disent.train(make(), Sprites(32), lr=0.1), "belongs to the model"),
        (lambda: disent.train(make(), Sprites(32), callbacks=[print]), "instances of Lightning's Callback"),
        (lambda: disent.train(make(), Sprites(32), scoring={"rows": 9}), r"scoring\.rows"),
        (lambda: disent.evaluate(centroid), "only a run knows its data"),
        (lambda: disent.evaluate(centroid, DSprites(), rows=9), "unknown scoring option"),
        (lambda: disent.evaluate(centroid, torch.rand(20, 1, 64, 64)), "no factors"),
        (lambda: disent.evaluate(lambda images: images[0], DSprites()), "a row for each"),
        (lambda: disent.traverse(centroid, DSprites()), "no decode"),
        (lambda: TorchDataset(TensorDataset(torch.rand(2, 1, 4, 4), torch.ones(2, 2)), ["x"]), "1 factor_names"),
    ],
)
def test_bad_calls_are_named(call, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DisentError, match=cause):
        call()

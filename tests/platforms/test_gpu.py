"""Skipped without a GPU, but test_pretend_device.py then runs them all on the pretend one."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from gpu_support import ACCELERATOR, DEVICE, PRETEND, SMALL, fit, parts_of
from lightning.pytorch import Callback
from lightning.pytorch.loggers import CSVLogger
from support import ROOT, events, results, same, saved_step, tiny, train, weights

import disent
from disent.cli import main
from disent.evaluation.evaluator import Evaluator
from disent.models import BetaVAE, Small, moments
from disent.optimizers import SOAP
from disent.replay.lane import forbidding_waits
from disent.runs.folder import Run
from disent.utils.hardware import full_precision

pytestmark = pytest.mark.skipif(ACCELERATOR == "cpu", reason="there is no GPU")
cuda_only = pytest.mark.skipif(ACCELERATOR != "cuda", reason="it is for CUDA")
ON_GPU = [f"trainer.accelerator={ACCELERATOR}", "scoring.train_rows=24", "scoring.test_rows=8"]
SOON = "optimizer.basis_every=2"  # so that a short run goes through SOAP's period several times
MODELS = sorted(file.stem for file in (ROOT / "configs" / "model").glob("*.yaml") if file.stem != "pose_vae")


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(moments, "_MEASURED", 12)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(
    "options",
    [
        ["model=factor_vae", "model.align=true", "trainer.precision=bf16-mixed", "batch_size=16", "data.style=noisy"],
        ["model=pose_vae", "experiment=pose", "trainer.deterministic=true"],
        ["experiment=images", "data.style=color", "trainer.precision=bf16-true"],
        pytest.param(["experiment=fast", "trainer.precision=64-true"], marks=cuda_only),
        pytest.param(["model=factor_vae", "optimizer=adamw", "trainer.precision=16-mixed"], marks=cuda_only),
    ],
    ids=" ".join,
)
def test_training_and_resuming(options, tmp_path):
    if PRETEND:
        PRETEND.RULES.float64, PRETEND.RULES.tf32_in_scoring = options[-1].endswith(("64-true", "=16-mixed")), 0
    train(tmp_path, *SMALL, *ON_GPU, "val_every=10", *options)
    assert results(tmp_path)["device"] == ACCELERATOR
    assert main(["train", f"resume={tmp_path}", "steps=10"]) == 0
    assert saved_step(tmp_path) == 10
    assert "mig" in results(tmp_path)["scores"]
    assert (tmp_path / "traversals" / "grid.png").exists()
    places = set()
    saved = torch.load(Run(tmp_path).checkpoint, lambda storage, place: places.add(place) or storage, weights_only=True)
    assert places == {"cpu"}
    for group in saved["optimizer_states"][0]["param_groups"]:  # or it would not resume on a CPU
        assert isinstance(group["lr"], float)
        assert not group.get("capturable")
    assert not PRETEND or PRETEND.RULES.tf32_in_scoring == 0


def test_sprites_are_those_of_the_cpu():
    data, rng = disent.data.DSprites(), np.random.default_rng(0)
    items = data.sample(256, rng)
    assert (data.images(items, rng, DEVICE).cpu() != data.render(items)).sum() <= 0.0005 * data.render(items).sum()


@pytest.mark.parametrize("pairs", [False, True])
def test_batches_that_are_drawn_together_are_those_drawn_one_by_one(pairs):
    data = disent.data.DataModule(disent.data.Sprites(32), 6, pairs=pairs)
    data.prepare(None, DEVICE)
    for number, together in enumerate(data.batches(range(5))):
        (alone,) = data.batches(range(number, number + 1))
        assert all(torch.equal(first.cpu(), second.cpu()) for first, second in zip(together, alone, strict=True))


@pytest.mark.parametrize("network", ["Small", "Gated", "Locatello", "Palette"])
def test_codes_and_gradients_are_those_of_the_cpu(network):
    """TF32 would miss the codes' tolerance, and so would other noise in the pool."""
    torch.manual_seed(0)
    data, found = disent.data.Sprites(32, style="noisy"), []
    model = disent.models.Autoencoder(getattr(disent.models, network)(data.shape)).eval()
    evaluator, images = Evaluator(data, [], train_rows=32, test_rows=32), data.render(data.examples(16))
    for device in ("cpu", DEVICE):
        codes = evaluator.encode(model.to(device)).codes
        with full_precision():
            gradients = torch.autograd.grad(model(images.to(device)), model.parameters(), materialize_grads=True)
        found.append((codes, torch.cat([gradient.flatten().cpu() for gradient in gradients]).numpy()))
    for expected, got, tolerance in zip(*found, (2e-5, 1e-3), strict=True):
        assert np.linalg.norm(got - expected) <= tolerance * np.linalg.norm(expected)


@cuda_only
@pytest.mark.parametrize(
    ("model", "network", "optimizer"),
    [("FactorVAE", "Small", None), ("BetaVAE", "Gated", partial(SOAP, basis_every=1)), ("PoseVAE", "Pose", None)],
    ids=["adam", "soap", "pose"],
)
def test_a_step_never_waits_for_the_gpu(model, network, optimizer):
    data, rng = disent.data.Sprites(32), np.random.default_rng(0)
    model = getattr(disent.models, model)(network=getattr(disent.models, network)(data.shape), optimizer=optimizer)
    optimizer = model.to(DEVICE).configure_optimizers()

    def step():
        model(data.images(data.sample(4, rng), rng, DEVICE)).backward()
        optimizer.step()

    step()  # the first uploads tables
    with forbidding_waits():
        step()
        with pytest.raises(RuntimeError):
            next(model.parameters()).sum().item()


@cuda_only
@pytest.mark.parametrize(
    "options",
    [
        *([f"model={name}", "experiment=fast", SOON] for name in MODELS),
        ["experiment=fast", "model.align=true", "trainer.precision=bf16-mixed", SOON, "steps=10", "batch_size=16"],
        ["experiment=images", "data=scenes", "model.align=false", SOON, "steps=14"],
        ["experiment=fast", "data.pin=[x]", "data.condition=[shape]", SOON, "steps=10"],
        ["experiment=pose"],
        ["experiment=paper", "model=factor_vae", "model.discriminator_width=16"],
        ["experiment=textbook", "optimizer=adamw", "model.beta={schedule:cosine,start:9,end:1}"],
    ],
    ids=" ".join,
)
def test_replay_changes_no_bit_of_any_model_or_recipe(options, capsys):
    parts = parts_of(*SMALL * ("data=scenes" not in options), *options)
    settings = {"batch_size": parts.config.batch_size}
    settings |= {"precision": parts.ranks.precision, "steps": parts.config.steps, **parts.config.trainer.others}
    eager, replayed = parts.model, copy.deepcopy(parts.model)
    assert fit(eager, parts.dataset, graphs=False, **settings) == 0
    assert fit(replayed, parts.dataset, **settings) >= 3, capsys.readouterr().err
    assert same(eager.state_dict(), replayed.state_dict())


class Mine(BetaVAE):
    replayable = True

    def regularizer(self, q):
        self.log("mine", q.kl.detach())
        return super().regularizer(q)


class Heir(Mine):
    pass


class Waiting(BetaVAE):
    replayable = True

    def regularizer(self, q):
        return q.kl * min(q.kl.item(), 2)


class WaitingLater(BetaVAE):
    """It passes the look for waits, and then breaks the capture."""

    replayable = True

    def regularizer(self, q):
        return q.kl * (min(q.kl.item(), 2) if self.step > 1 else 1)


class Counting(BetaVAE):
    replayable = True

    def regularizer(self, q):
        return q.kl * self.step


class Turncoat(BetaVAE):
    replayable = True

    def regularizer(self, q):
        return q.kl * (1 if self.step < 8 else 50)


class MyNetwork(Small):
    pass


class Meddler(Callback):
    def on_after_backward(self, trainer, model):
        pass


def twins(kind, network=Small):
    torch.manual_seed(0)
    model = kind(network=network((1, 32, 32), 3))
    return model, copy.deepcopy(model), disent.data.Sprites(32)


@cuda_only
@pytest.mark.parametrize(
    ("kind", "reason"),
    [(Waiting, "waits for the GPU"), (WaitingLater, "cannot be captured"), (Counting, "differs from an eager one")],
)
def test_a_class_that_is_wrong_about_itself_goes_on_eagerly_from_an_intact_state(kind, reason, capsys):
    eager, tried, data = twins(kind)
    fit(eager, data, graphs=False, steps=6)
    fit(tried, data, steps=6)
    assert reason in capsys.readouterr().err
    assert same(eager.state_dict(), tried.state_dict())


@cuda_only
@pytest.mark.parametrize(("steps", "found"), [(14, 12), (10, 9)])
def test_a_class_that_changes_later_is_stopped(steps, found):
    model, _, data = twins(Turncoat)
    with pytest.raises(disent.DisentError, match=f"between steps 6 and {found} its replayed step began to differ"):
        fit(model, data, steps=steps)


@cuda_only
def test_a_run_whose_replay_went_wrong_cannot_be_resumed(tmp_path):
    model, _, data = twins(Turncoat)
    options = {"batch_size": 4, "val_every": 99, "scoring": {"train_rows": 2, "test_rows": 2}, "accelerator": "cuda"}
    with pytest.raises(disent.DisentError, match="began to differ"):
        disent.train(model, data, 10, [], tmp_path, checkpoint_every=9, **options)
    with pytest.raises(disent.DisentError, match="there is no checkpoint"):
        disent.train(model, data, resume=tmp_path)


@cuda_only
@pytest.mark.parametrize(
    ("kind", "network", "options", "reason"),
    [
        (Heir, Small, {}, "Heir does not set replayable = True"),
        (BetaVAE, MyNetwork, {}, "MyNetwork does not set replayable = True"),
        (BetaVAE, Small, {"accumulate_grad_batches": 2}, "gradients are accumulated"),
        (BetaVAE, Small, {"callbacks": [Meddler()]}, "the callback Meddler has on_after_backward"),
        (partial(BetaVAE, optimizer=torch.optim.SGD, lr=1e-6), Small, {}, "neither SOAP nor"),
    ],
)
def test_what_is_not_known_to_be_safe_is_not_replayed_and_a_line_says_why(kind, network, options, reason, capsys):
    model, _, data = twins(kind, network)
    assert fit(model, data, steps=4, **options) == 0
    assert capsys.readouterr().err.count(reason) == 1


@cuda_only
def test_a_users_replayable_class_logs_what_it_would_have(tmp_path):
    *models, data = twins(Mine, MyNetwork)
    for graphs, model in enumerate(models):
        logger = CSVLogger(tmp_path, version=graphs)
        assert fit(model, data, bool(graphs), steps=7, logger=logger, log_every_n_steps=1) == 4 * graphs
    eager, replayed = (file.read_text() for file in sorted(tmp_path.glob("*/*/metrics.csv")))
    assert replayed == eager
    assert {"mine", "loss/kl", "weights/beta"} <= set(eager.splitlines()[0].split(","))
    assert len(set(eager.splitlines())) == 8


@cuda_only
def test_a_sweep_side_by_side_leaves_the_runs_that_would_have_been_trained_alone(tmp_path, capsys):
    """The run whose rate is absurd diverges, and ends no other."""
    options = [*SMALL, *ON_GPU, "experiment=fast", SOON, "model.align=true", "steps=14", "log_every=4", "batch_size=4"]
    options += ["trainer.deterministic=true", "lr=0.01"]
    assert (
        main(["train", "-m", *tiny(*options, "lr=0.01,1e9"), "hydra.launcher.n_jobs=2", f"sweep_dir={tmp_path}"]) == 1
    )
    diverged, swept = sorted((file.parent for file in tmp_path.glob("*/config.yaml")), key=saved_step)
    assert "take turns" not in capsys.readouterr().err
    assert "the loss is not finite" in results(diverged)["error"]
    assert (results(swept)["status"], results(swept)["device"]) == ("finished", "cuda")
    assert "goes on alone" not in Run(swept).log_file.read_text()
    alone = train(tmp_path / "alone", *options)
    assert same(weights(swept), weights(alone))
    for tag in ("loss/total", "weights/lr"):
        first, second = ([(one.step, one.value) for one in events(run).Scalars(tag)] for run in (swept, alone))
        assert first == second
        assert [step for step, _ in first] == [4, 8, 12, 14]

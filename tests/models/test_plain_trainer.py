"""The models, callbacks and data as a Lightning user meets them: with no run, config or command."""

import functools
import pickle

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from support import events, same
from torch.utils.data import DataLoader, TensorDataset

import disent
from disent import DisentError, models
from disent.callbacks import Scores, SeedEachStep, Traversals
from disent.data import DataModule, Sprites
from disent.metrics import METRICS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

SPRITES = Sprites(32)
FEW = {"train_rows": 200, "test_rows": 100}
RISING = {"schedule": "linear", "start": 0, "end": 8, "steps": 8}
OBJECTIVES = [models.VAE, models.FactorVAE, models.BetaTCVAE, models.DIPVAEII, models.BoxVAE]


def make(model=models.BetaVAE, **options):
    torch.manual_seed(0)
    return model(network=models.Small(SPRITES.shape, 3), **options)


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "limit_val_batches": 2}
    quiet["enable_checkpointing"] = any(isinstance(one, ModelCheckpoint) for one in options.get("callbacks", []))
    return lightning.Trainer(**{"accelerator": "cpu", "num_sanity_val_steps": 0} | quiet | options)


def labelled(rows=16):
    generator = torch.Generator().manual_seed(0)
    return DataLoader(TensorDataset(torch.rand(rows, *SPRITES.shape, generator=generator), torch.arange(rows)), 4)


def test_it_logs_its_losses_and_takes_labelled_batches(tmp_path):
    model, fit = make(beta=3), trainer(max_epochs=1, logger=TensorBoardLogger(tmp_path), log_every_n_steps=1)
    fit.fit(model, labelled(), labelled())
    log = events(fit.log_dir)
    total, reconstruction, kl = (log.Scalars(f"loss/{name}") for name in ("total", "reconstruction", "kl"))
    assert len(total) == model.step == 4
    assert total[-1].value == pytest.approx(reconstruction[-1].value + 3 * kl[-1].value)
    for stage, (found,) in [("validation", fit.validate(model, labelled())), ("test", fit.test(model, labelled()))]:
        assert found[f"{stage}/loss"] == pytest.approx(found[f"{stage}/reconstruction"] + 3 * found[f"{stage}/kl"])
    assert torch.equal(fit.predict(model, labelled())[0], model.encode(next(iter(labelled()))[0]))


@pytest.mark.slow
@pytest.mark.parametrize("step", [3, 4])  # within an epoch, and at its end
def test_ckpt_path_goes_on_with_the_schedules_and_the_batches(step, tmp_path):
    def fit(*callbacks, **options):
        model = make(models.FactorVAE, gamma=RISING, lr=RISING | {"start": 1e-3, "end": 1e-4})
        data = DataModule(SPRITES, 4, epoch_batches=4)
        trainer(max_steps=7, callbacks=[SeedEachStep(), *callbacks]).fit(model, data, **options)
        return model

    whole = fit(ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1))
    resumed = fit(ckpt_path=tmp_path / f"step={step}.ckpt")
    assert resumed.step == 7
    assert same(whole.state_dict(), resumed.state_dict())


def test_every_loader_rebuilds_a_lightning_checkpoint_alone(tmp_path):
    unpinned = {key: value for key, value in RISING.items() if key != "steps"}
    model = make(beta=unpinned, lr=np.float32(0.5) / 256, optimizer=functools.partial(torch.optim.SGD, momentum=0.5))
    fit = trainer(max_epochs=1, callbacks=[ModelCheckpoint(tmp_path, "best", monitor="validation/loss")])
    fit.fit(model, labelled(), labelled())
    assert torch.load(tmp_path / "best.ckpt", weights_only=True)["hyper_parameters"]["network"]["latents"] == 3
    for load in (models.BetaVAE.load_from_checkpoint, disent.load):
        loaded = load(tmp_path / "best.ckpt")
        assert (loaded.step, loaded.beta(1), loaded.beta(loaded.step)) == (4, 2, 8)
        assert same(loaded.state_dict(), model.state_dict())
        optimizer = loaded.configure_optimizers()
        assert (type(optimizer), optimizer.defaults["momentum"], optimizer.defaults["lr"]) == (
            torch.optim.SGD,
            0.5,
            2**-9,
        )
    assert models.BetaVAE.load_from_checkpoint(tmp_path / "best.ckpt", beta=5).beta(0) == 5


class WithActivation(models.VAE):
    def __init__(self, activation=torch.relu, **options):
        super().__init__(**options)
        self.save_hyperparameters()  # a habit, which would put the network itself in the checkpoint


def test_an_argument_that_no_checkpoint_can_hold_is_never_swapped_for_its_default(tmp_path):
    fit = trainer(max_steps=1)
    fit.fit(make(WithActivation, activation=torch.tanh), labelled())
    fit.save_checkpoint(tmp_path / "one.ckpt")
    with pytest.raises(DisentError, match="pass activation= again"):
        WithActivation.load_from_checkpoint(tmp_path / "one.ckpt")
    with pytest.raises(DisentError, match="activation"):
        disent.load(tmp_path / "one.ckpt")
    assert WithActivation.load_from_checkpoint(tmp_path / "one.ckpt", activation=torch.tanh).step == 1


def test_an_overridden_optimiser_keeps_its_rate_and_its_scheduler():
    class Own(models.BetaVAE):
        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), 1e-6)
            return [optimizer], [{"scheduler": torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5), "interval": "step"}]

    fit = trainer(max_steps=3)
    fit.fit(make(Own), labelled())
    assert fit.optimizers[0].param_groups[0]["lr"] == 1e-6 / 8
    assert fit.callback_metrics["weights/lr"] == pytest.approx(1e-6 / 4)


def test_warmup_scales_the_regularizer_in_training_only():
    model, images = (
        make(beta=4, warmup={"schedule": "linear", "start": 0, "end": 1, "steps": 4}),
        labelled().dataset[:4][0],
    )
    model.step = 1
    for mode, weight in [(model.train, 1), (model.eval, 4)]:
        loss, terms = mode()(images), model.terms
        assert loss.item() == pytest.approx((terms["loss/reconstruction"] + weight * terms["loss/kl"]).item())


def test_early_stopping_on_a_score():
    stop = EarlyStopping("metrics/mig", min_delta=1, patience=1, mode="max")
    fit = trainer(max_epochs=9, callbacks=[Scores(SPRITES, ["mig"], **FEW), stop])
    fit.fit(make(), DataModule(SPRITES, 4, epoch_batches=2))
    assert fit.global_step == 4


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["bf16-true", "64-true"])
def test_true_precisions(precision, tmp_path):
    model, scores = make(models.FactorVAE), Scores(SPRITES, ["r2"], **FEW)
    before = model.network.decoder[0].weight.clone()
    fit = trainer(max_epochs=1, precision=precision, callbacks=[scores, Traversals(scores, tmp_path)])
    fit.fit(model, labelled(), labelled())
    after = model.network.decoder[0].weight
    assert after.dtype != torch.float32
    assert (after - before).abs().max() > 2e-3
    assert fit.callback_metrics["validation/loss"].isfinite()
    assert model.decode(model.encode(labelled().dataset[:2][0])).dtype == torch.float32


@pytest.mark.slow
def test_ddp_spawn_with_both_callbacks(tmp_path):
    model, callbacks = make(models.FactorVAE), [Scores(SPRITES, ["mig"], **FEW), Traversals(SPRITES, tmp_path, **FEW)]
    before = pickle.loads(pickle.dumps(model.state_dict()))
    fit = trainer(max_epochs=1, strategy="ddp_spawn", devices=2, callbacks=callbacks)
    fit.fit(model, DataModule(SPRITES, 4, epoch_batches=2))
    assert not same(before, model.state_dict())
    assert 0 < fit.callback_metrics["metrics/mig"] < 1
    assert (tmp_path / "grid.png").exists()


def test_every_metric_survives_pickling():
    assert all(pickle.loads(pickle.dumps(metric)) is metric for metric in METRICS.values())


@pytest.mark.parametrize("model", OBJECTIVES)
@pytest.mark.parametrize("log_var", [100, -100])
def test_an_extreme_log_variance_gives_a_finite_loss_and_a_way_back(model, log_var):
    model = make(model)
    head = model.network.encoder[-1]
    with torch.no_grad():
        head.weight[3:], head.bias[3:] = 0, log_var
    loss = model(labelled().dataset[:8][0])
    loss.backward()
    assert loss.isfinite()
    assert all(p.grad.square().isfinite().all() for p in model.parameters())  # Adam squares them
    assert head.bias.grad[3:].sum() * log_var > 0


def test_a_batch_can_carry_pairs_and_labels():
    class Paired(models.VAE):
        def forward(self, images, partners, labels):
            first, second = self.posterior(images), self.posterior(partners)
            self.terms["loss/labels"] = labels.sum()
            return self.batch_loss(first, images) + (first.mean - second.mean).square().sum()

    images, fit = labelled().dataset[:4][0], trainer(max_epochs=1)
    fit.fit(make(Paired), DataLoader(TensorDataset(images, images.flip(0), torch.arange(4.0)), 4))
    assert fit.callback_metrics["loss/labels"] == 6
    with pytest.raises(DisentError, match=r"images or \(images, \.\.\.\), not dict"):
        trainer(max_epochs=1).fit(make(), [{"image": images}])


class Foreign(lightning.LightningModule):
    """It knows nothing of disent, and its images are flat."""

    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = torch.nn.Linear(1024, 2), torch.nn.Linear(2, 1024)

    def encode(self, images):
        return self.encoder(images.flatten(1))

    def decode(self, codes):
        return self.decoder(codes).sigmoid()

    def training_step(self, batch):
        images, _ = batch
        return (self.decode(self.encode(images)) - images.flatten(1)).square().mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


@pytest.mark.slow
def test_traversals_of_anybodys_module(tmp_path):
    fit = trainer(max_epochs=2, logger=TensorBoardLogger(tmp_path), callbacks=[Traversals(SPRITES, **FEW)])
    fit.fit(Foreign(), DataLoader(torch.utils.data.Subset(SPRITES, range(0, 700_000, 70_000)), 5))
    log = events(fit.log_dir)
    assert [event.step for event in log.Images("traversals/grid")] == [2, 4]
    assert [event.step for event in log.Images("data/images")] == [0]
    assert (tmp_path / "lightning_logs" / "version_0" / "traversals" / "animation.gif").exists()
    with pytest.raises(DisentError, match="decode"):
        trainer(callbacks=[Traversals(SPRITES, **FEW)]).fit(type("Mute", (Foreign,), {"decode": None})(), labelled())


def test_an_argument_that_is_assigned_later_counts_and_is_saved():
    changes = {"beta": 16, "warmup": RISING, "likelihood": "gaussian", "latent_pairs": 2, "lr": 0.01, "align": True}
    edited, built = make(models.FactorizedSupport), make(models.FactorizedSupport, **changes)
    for name, value in changes.items():
        setattr(edited, name, value)
    for model in (edited, built):
        fit = trainer(max_steps=3, callbacks=[SeedEachStep()])
        fit.fit(model, labelled())
    assert same(edited.state_dict(), built.state_dict())
    assert edited.to_config() == built.to_config()
    assert edited.hparams_initial["beta"] == 16
    with pytest.raises(DisentError, match="beta must be"):
        edited.beta = "high"
    with pytest.raises(DisentError, match=r"write FactorVAE\(discriminator_width="):
        make(models.FactorVAE).discriminator_width = 8

"""One run, from the command line to its folder, and the commands that read it."""

import io
import json
import shlex
import shutil

import pytest
import torch
from PIL import Image
from support import events, history, refusal, results, same, saved_step, tiny, train, weights
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

import disent
from disent.cli import main
from disent.evaluation.evaluator import Evaluator
from disent.training.presets import CONFIGS

SCORES = ["beta_vae_score", "factor_vae_score", "mig", "dci_disentanglement", "dci_completeness", "dci_informativeness"]
SCORES += ["mcc_pearson", "mcc_spearman", "r2"]
PICTURES = {
    "grid.png",
    "animation.gif",
    "reconstructions.png",
    "samples.png",
    "heat_map.png",
    "extremes.png",
    "map.png",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """FactorVAE, since its second network is what upsets the counting of steps elsewhere."""
    folder = tmp_path_factory.mktemp("runs") / "factor"
    gamma = "model.gamma={schedule: linear, start: 0, end: 10}"
    counts = "data.counts={scale: 3, orientation: 4, x: 4, y: 4}"
    sizes = ["steps=10", "val_every=4", "log_every=2", "scoring.train_rows=600", "scoring.test_rows=400"]
    arguments = [
        "experiment=textbook",
        "model=factor_vae",
        gamma,
        "data=sprites",
        "data.size=32",
        counts,
        "batch_size=8",
        *sizes,
    ]
    assert main(["train", *arguments, "trainer.accelerator=cpu", f"run_dir={folder}"]) == 0
    return folder


@pytest.mark.slow
def test_everything_shares_one_axis_of_batches(run):
    log = events(run)
    assert results(run)["step"] == saved_step(run) == 10
    assert [entry["step"] for entry in history(run)] == [4, 8, 10]
    for tag in [*(f"metrics/{key}" for key in SCORES), "validation_kl/z9", "validation/active"]:
        assert [event.step for event in log.Scalars(tag)] == [4, 8, 10], tag
    for name in PICTURES:
        assert [event.step for event in log.Images(f"traversals/{name[:-4]}")] == [4, 8, 10]
    for tag in ["loss/reconstruction", "loss/kl", "loss/tc_estimate", "discriminator/accuracy"]:
        assert [event.step for event in log.Scalars(tag)] == [2, 4, 6, 8, 10]
    assert [event.value for event in log.Scalars("weights/gamma")] == pytest.approx([1, 3, 5, 7, 9])
    moments = torch.load(run / "checkpoints" / "last.ckpt", weights_only=True)["optimizer_states"][0]["state"]
    assert {state["step"].item() for state in moments.values()} == {10}


def test_results_hold_the_last_scores_their_settings_and_the_audit(run):
    found = results(run)
    assert (found["format"], found["status"]) == (1, "finished")
    assert list(found["scores"]) == [*SCORES, "mig_aligned"]
    assert list(found["audit"]["chance"]) == SCORES
    assert found["scores"] == history(run)[-1]["scores"]
    assert (found["settings"]["train_rows"], found["settings"]["distribution"]) == (600, "training")
    assert torch.__version__.startswith(found["versions"]["torch"])
    assert b"chance" in events(run).Tensors("audit/text_summary")[0].tensor_proto.string_val[0]


def test_the_animation_reaches_tensorboard_as_a_gif(run):
    picture = Image.open(io.BytesIO(events(run).Images("traversals/animation")[-1].encoded_image_string))
    assert picture.format == "GIF"
    assert picture.n_frames > 1


@pytest.mark.slow
def test_hparams_have_the_same_keys_and_types_for_every_model(run, tmp_path):
    def columns(folder):
        content = events(folder).PluginTagToContent("hparams")["_hparams_/experiment"]
        experiment = HParamsPluginData.FromString(content).experiment
        assert "metrics/mig" in [info.name.tag for info in experiment.metric_infos]
        return {info.name: info.type for info in experiment.hparam_infos}

    assert columns(run) == columns(train(tmp_path, "model=vae"))
    assert {"model", "beta", "gamma", "seed"} <= set(columns(run))


@pytest.mark.slow
def test_evaluate_repeats_the_logged_scores_and_exports_what_score_reads(run, tmp_path, capsys):
    alone = shutil.copy(run / "checkpoints" / "last.ckpt", tmp_path / "alone.ckpt")
    export = tmp_path / "codes.npz"
    assert main(["evaluate", str(alone), "--json", "--accelerator", "cpu", "--export", str(export)]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["scores"] == {key: results(run)["scores"][key] for key in SCORES}
    assert [one["message"] for one in printed["findings"]] == [
        one["message"] for one in results(run)["audit"]["findings"]
    ]
    assert main(["score", str(export), "--json", "--no-audit", "--metrics", "mig,r2"]) == 0
    again = json.loads(capsys.readouterr().out)["scores"]
    assert again == pytest.approx({key: printed["scores"][key] for key in again})
    assert "new .npz" in refusal(capsys, "evaluate", run, "--export", export)


@pytest.mark.slow
def test_exact_scores_come_from_interventions(run, capsys):
    assert main(["evaluate", str(run), "--exact", "--json", "--no-audit", "--metrics", "beta_vae,mig"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["settings"]["beta_vae"]["sampling"] == "interventions"
    assert list(printed["scores"]) == ["beta_vae_score", "mig"]


@pytest.mark.slow
def test_interventions_through_images_match_interventions_on_factors():
    class Oracle(disent.models.VAE):
        """It reads x and y off the picture, and is blind to the shape."""

        def posterior(self, images):
            mean = torch.stack([images.sum((1, axis)) @ torch.arange(32.0) for axis in (2, 3)], 1)
            mean = (mean / images.sum((1, 2, 3))[:, None]).div(4).round()
            return disent.models.Posterior(mean, torch.zeros_like(mean))

    sprites = disent.data.Sprites(32, counts={"scale": 1, "orientation": 1, "x": 5, "y": 5})
    scores = Evaluator(sprites, ["beta_vae", "factor_vae"]).intervene(Oracle(disent.models.Small(sprites.shape)))
    # Two codes can win the votes of two factors in three; a classifier finds the third by elimination.
    assert scores == pytest.approx({"beta_vae_score": 1, "factor_vae_score": 2 / 3}, abs=0.01)


def test_traverse_draws_the_runs_pictures_again(run, tmp_path):
    assert main(["traverse", str(run), "--accelerator", "cpu", "--out", str(tmp_path)]) == 0
    assert {file.name for file in tmp_path.glob("[!.]*")} == {*PICTURES, "outliers.png"}
    assert (tmp_path / "grid.png").read_bytes() == (run / "traversals" / "grid.png").read_bytes()


def test_load_gives_a_model_and_leaves_the_random_stream_alone(run):
    state = torch.get_rng_state()
    model = disent.load(run)
    assert torch.equal(state, torch.get_rng_state())
    images = disent.data.Sprites(32).render(torch.tensor([[2, 5, 0, 16, 16]]))
    assert model.decode(model.encode(images)).shape == images.shape


def test_an_existing_run_is_never_overwritten(run, capsys):
    before = {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}
    assert "already holds a run" in refusal(capsys, "train", *tiny(), f"run_dir={run}")
    assert "holds other runs" in refusal(capsys, "train", *tiny(), f"run_dir={run.parent}")
    assert main(["train", f"resume={run}"]) == 0
    assert before == {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}


@pytest.mark.slow
def test_printed_paths_paste_back_and_seed_zero_is_a_seed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folders = []
    for extra in (["seed=0"], ["seed=0", "run_dir=my runs/β=4, (it's) new"], ["seed=1"]):
        assert main(["train", *tiny(*extra)]) == 0
        line = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Explore:")][-1]
        folders.append(shlex.split(line)[-1])
        assert main(["train", f"resume={folders[-1]}"]) == 0
    assert "=" not in folders[0]
    assert same(weights(folders[0]), weights(folders[1]))
    assert not same(weights(folders[0]), weights(folders[2]))


@pytest.mark.slow
def test_validation_does_not_change_the_weights(tmp_path):
    often = train(tmp_path / "often", "data=noisy_dsprites", "val_every=3", "metrics=[mig,beta_vae]")
    never = train(tmp_path / "never", "data=noisy_dsprites", "metrics=[]")
    assert same(weights(often), weights(never))


@pytest.mark.slow
def test_factor_vae_without_gamma_is_a_vae(tmp_path):
    plain = weights(train(tmp_path / "vae", "model=vae"))
    factor = weights(train(tmp_path / "factor", "model=factor_vae", "model.gamma=0"))
    assert same(plain, {key: value for key, value in factor.items() if not key.startswith("discriminator")})


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(file.stem for file in (CONFIGS / "model").glob("*.yaml")))
def test_every_model_learns(name, tmp_path):
    train(
        tmp_path, f"model={name}", "data=sprites", "data.size=32", "steps=30", "log_every=1", "metrics=[]", "lr=0.003"
    )
    losses = [event.value for event in events(tmp_path).Scalars("loss/reconstruction")]
    assert sum(losses[-5:]) < 0.95 * sum(losses[:5])


@pytest.mark.slow
def test_scores_say_which_distribution_they_were_taken_on(tmp_path, capsys):
    train(tmp_path, "data.correlate=[[x,y,0.95]]", "scoring.train_rows=600", "scoring.exclude=[shape]")
    assert "shape" not in results(tmp_path)["per_factor"]["mig"]
    for distribution in ("training", "independent"):
        capsys.readouterr()
        assert main(["evaluate", str(tmp_path), "--json", "--distribution", distribution]) == 0
        printed = json.loads(capsys.readouterr().out)
        assert printed["settings"]["distribution"] == distribution
        kinds = [finding["kind"] for finding in printed["findings"]]
        assert ("dependent_factors" in kinds) == (distribution == "training")


def test_a_loss_that_is_not_finite_ends_the_run_and_keeps_the_last_good_checkpoint(tmp_path, capsys):
    lr = "lr={schedule: linear, start: 0.001, end: 1e12, after: 0.5}"
    assert main(["train", *tiny(lr, "steps=10", "checkpoint_every=1"), f"run_dir={tmp_path}"]) == 1
    assert "not finite at step 7" in capsys.readouterr().err
    assert results(tmp_path)["status"] == "failed"
    assert saved_step(tmp_path) == 6
    assert disent.load(tmp_path)(torch.zeros(2, 1, 64, 64)).isfinite()


@pytest.mark.slow
@pytest.mark.parametrize("audited", [False, True])
def test_a_collapsed_run_says_so_once_with_or_without_an_audit(audited, tmp_path, capsys):
    run = train(tmp_path / "run", "steps=1", f"scoring.audit={audited}")
    closing = " ".join(capsys.readouterr().out.split())
    assert results(run)["diagnostics"]["kl"] < 1
    assert (closing.count("worse than PCA"), closing.count("posterior has collapsed")) == (1, audited)

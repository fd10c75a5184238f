"""Which recipe a command gets, and what a user's own files and classes make of it."""

import numpy as np
import pytest
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from support import same, weights

import disent
from disent.cli import main
from disent.data import ImageFile, Sprites
from disent.models import VAE, Autoencoder
from disent.runs.config import Config
from disent.runs.folder import Run
from disent.runs.settings import as_built, differences
from disent.training.composing import compose_all, session
from disent.training.overrides import parse
from disent.training.resolving import resolve
from disent.training.run_parts import RunParts


class FreeBits(VAE):
    def __init__(self, beta=4, nats=0.5, **options):
        super().__init__(**options)


class Plain(Autoencoder):
    def __init__(self, network, lr, optimizer):
        super().__init__(network, lr, optimizer=optimizer)


OWN = {
    "model/free_bits": f"{{name: free_bits, _target_: {__name__}.FreeBits, beta: 4}}",
    "model/plain": f"{{name: plain, _target_: {__name__}.Plain}}",
    "model/firm": "defaults: [factor_vae, _self_]\nlikelihood: gaussian\ndiscriminator_width: 7\n"
    "when: {recipe=images: {steps: 9}}",
    "model/firmer": "defaults: [firm, _self_]\ngamma: 3",
    "experiment/longer": "# @package _global_\ndefaults: [fast, _self_]\nsteps: 5000",
    "experiment/few": "# @package _global_\nlr: {schedule: cosine, start: 1, end: 0}",
}


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mine")
    for name, content in OWN.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.yaml").write_text(content)
    return folder


@pytest.fixture(scope="module")
def configs(mine):
    def compose(command):
        with session(mine):
            return [resolve(job).to_dict() for job in compose_all(parse(command.split()))]

    return compose


@pytest.mark.parametrize(
    ("command", "recipe"),
    [
        ("model=factor_vae", "fast"),
        ("data=noisy_dsprites", "fast"),
        ("data=scenes", "images"),
        ("data=folder data.path=photos", "images"),
        ("data=folder model=pose_vae", "pose"),
    ],
)
def test_the_data_or_the_pose_model_chooses_the_recipe(command, recipe, configs):
    (chosen,), (named,) = configs(command), configs(f"{command} experiment={recipe}")
    assert chosen == named
    assert chosen["recipe"] == recipe


def test_another_optimiser_gets_a_gentler_pace_unless_the_recipe_is_named(configs):
    alone, named = configs("optimizer=adam")[0], configs("optimizer=adam experiment=fast")[0]
    assert (alone["network"]["name"], alone["optimizer"]["betas"]) == ("gated", [0.9, 0.999])
    assert (named["steps"], named["lr"]["start"]) == (1600, 1.5e-2)
    assert alone["steps"] > named["steps"]
    assert alone["lr"]["start"] < named["lr"]["start"]


def test_annealed_vae_has_its_published_weight_only_on_the_long_recipes(configs):
    recipes = configs("model=annealed_vae experiment=fast,images,textbook,paper")
    assert [config["model"]["gamma"] for config in recipes] == [100, 100, 1000, 1000]


def test_a_models_exceptions_yield_to_a_users_experiment_and_to_the_command(configs):
    (config,) = configs("experiment=longer model=joint_vae lr.end=0.001")
    assert (config["steps"], config["batch_size"]) == (5000, 64)
    assert (config["lr"]["start"], config["lr"]["end"]) == (8e-3, 1e-3)


def test_a_recipe_that_was_not_named_undoes_nothing_in_a_users_files(configs):
    (config,) = configs("data=scenes model=firm experiment=few")
    assert (config["model"]["likelihood"], config["model"]["discriminator_width"]) == ("gaussian", 7)
    assert (config["model"]["align"], config["model"]["discriminator_lr"], config["steps"]) == (True, 3e-3, 9)
    assert config["lr"] == {"schedule": "cosine", "start": 1, "end": 0, "steps": 9}


def test_nor_in_a_users_file_that_another_builds_on(configs):
    (config,) = configs("data=scenes model=firmer")
    assert [config["model"][key] for key in ("likelihood", "discriminator_width", "gamma")] == ["gaussian", 7, 3]


def test_a_recipe_asks_of_a_model_only_what_it_can_do(configs):
    plain, quantized = configs("data=scenes model=plain,qlae")
    assert set(plain["model"]) == {"name", "_target_"}
    assert quantized["model"]["align"] is False


def test_any_argument_of_a_class_can_be_set(configs):
    (config,) = configs("model=free_bits model.align=true model.nats=2 optimizer.weight_decay=0.3")
    assert (config["model"]["align"], config["model"]["nats"], config["optimizer"]["weight_decay"]) == (True, 2, 0.3)
    (config,) = configs("callbacks=early_stopping callbacks.early_stopping.min_delta=2 ~lr.after +lr.after=0.5")
    assert (config["callbacks"]["early_stopping"]["min_delta"], config["lr"]["after"]) == (2, 0.5)


def test_runs_are_compared_as_they_were_built(configs):
    runs = [RunParts(Config.parse(config)).config.to_dict() for config in configs("model=free_bits,beta_vae")]
    assert "model.likelihood" in differences(*runs)
    assert set(differences(*as_built(runs))) == {"model.name", "model._target_", "model.nats"}


@pytest.mark.slow
def test_the_study_is_the_published_grid(configs):
    weights = {}
    for config in configs("experiment=study seed=7"):
        model = config["model"]
        weight = model["capacity"]["end"] if "capacity" in model else model.get("beta") or model.get("gamma")
        weights.setdefault(model["name"], []).append(weight or model["weight"])
        assert (config["recipe"], config["seed"]) == ("fast", 7)
    assert weights == {  # Locatello et al., 2019, Table 3
        "beta_vae": [1, 2, 4, 6, 8, 16],
        "factor_vae": [10, 20, 30, 40, 50, 100],
        "beta_tcvae": [1, 2, 4, 6, 8, 10],
        "annealed_vae": [5, 10, 25, 50, 75, 100],
        "dip_vae_i": [1, 2, 5, 10, 20, 50],
        "dip_vae_ii": [1, 2, 5, 10, 20, 50],
    }


def test_each_model_of_a_sweep_takes_its_own_weights(configs):
    found = configs("experiment=study model=vae,beta_vae,free_bits model.beta=1,3 free_bits.nats=2,5 seed=0")
    assert [tuple(map(config["model"].get, ("name", "beta", "nats"))) for config in found] == [
        ("vae", None, None),
        *(("beta_vae", beta, None) for beta in (1, 3)),
        *(("free_bits", beta, nats) for beta in (1, 3) for nats in (2, 5)),
    ]


def test_a_model_is_addressed_as_it_was_chosen_though_its_file_keeps_anothers_name(configs):
    found = configs("model=factor_vae,firm factor_vae.gamma=1 firm.gamma=2,3")
    assert [config["model"]["gamma"] for config in found] == [1, 2, 3]


@pytest.mark.slow
def test_a_name_in_python_may_be_of_a_users_own_model(mine, tmp_path):
    options = {"batch_size": 4, "scoring": {"train_rows": 40, "test_rows": 20}, "nats": 2, "config_dir": mine}
    config = disent.train("free_bits", Sprites(32), 1, [], tmp_path, **options).config()
    assert (config["recipe"], config["model"]["nats"], config["config_dir"]) == ("fast", 2, str(mine))


@pytest.mark.slow
def test_a_name_in_python_is_the_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", np.random.default_rng(0).integers(256, size=(40, 16, 16), dtype="u1"))
    command = "model=factor_vae model.gamma=3 model.align=false data=file data.path=a.npy data.size=16 network.width=4"
    assert main(["train", *command.split(), "steps=3", "val_every=9", "batch_size=4", "run_dir=command"]) == 0
    options = {"gamma": 3, "align": False, "network": {"width": 4}, "val_every": 9, "batch_size": 4}
    with initialize_config_dir(str(tmp_path), version_base="1.3"):  # a script may use Hydra itself
        outer = GlobalHydra.instance().hydra
        run = disent.train("factor_vae", ImageFile("a.npy", size=16), 3, run_dir="python", **options)
        assert GlobalHydra.instance().hydra is outer
    assert differences(run.config(), Run(tmp_path / "command").config()) == {}
    assert same(run.model.state_dict(), weights("command"))
    assert run.read_results().diagnostics.explained_on == "held_out"
    assert disent.train("factor_vae", ImageFile("a.npy", size=16), 4, resume="python").model.step == 4
    with pytest.raises(disent.DisentError, match="model=beta_vae"):
        disent.train("vae", Sprites(32), beta=4)

import pytest
import torch
import yaml
from support import refusal, tiny

from disent.cli import main
from disent.runs.config import Config
from disent.training.presets import CONFIGS
from disent.training.run_parts import RunParts


def model_of(config):
    return RunParts(Config.parse(config)).model


def composed(capsys, *overrides):
    assert main(["train", "--cfg", "job", *overrides]) == 0
    return list(yaml.safe_load_all(capsys.readouterr().out))


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(file.stem for file in (CONFIGS / "experiment").glob("*.yaml")))
def test_every_experiment_builds(name, capsys):
    for config in composed(capsys, f"experiment={name}", "seed=0")[::7]:
        assert model_of(config).network.shape == (1, 64, 64)


@pytest.mark.slow
def test_a_number_replaces_a_presets_schedule(capsys):
    (config,) = composed(capsys, "model=annealed_vae", "model.capacity=7")
    assert [model_of(config).capacity(step) for step in (0, 10**6)] == [7, 7]


def test_a_schedule_replaces_a_presets_whole(capsys):
    (config,) = composed(capsys, "lr={schedule: linear, start: 3, end: 1, until: 0.5}")
    assert config["lr"] == {"schedule": "linear", "start": 3, "end": 1, "until": 0.5, "steps": config["steps"]}


def test_the_paper_experiment_is_the_published_protocol(capsys):
    (config,) = composed(capsys, "experiment=paper", "model=factor_vae")
    model = model_of(config)
    vae, discriminator = model.configure_optimizers().param_groups
    assert (config["steps"], config["batch_size"], model.network.latents) == (300_000, 64, 10)
    assert [layer.out_features for layer in model.discriminator.layers] == [1000] * 6 + [2]
    assert (vae["lr"], vae["betas"]) == (1e-4, (0.9, 0.999))
    assert (discriminator["lr"], discriminator["betas"]) == (1e-4, (0.5, 0.9))
    for layer in model.discriminator.layers:  # Glorot and Bengio, 2010, equation 16
        assert layer.weight.abs().max().item() == pytest.approx((6 / sum(layer.weight.shape)) ** 0.5, rel=0.01)
        assert not layer.bias.any()


@pytest.mark.slow
def test_the_command_line_narrows_a_presets_sweep(capsys):
    configs = composed(capsys, "experiment=fast_beta_sweep", "seed=5,6")
    pairs = {(config["model"]["beta"], config["seed"]) for config in configs}
    assert pairs == {(beta, seed) for beta in (1, 4, 8, 16) for seed in (5, 6)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("model.bta=2", "did you mean 'model.beta'"),
        ("stepz=2", "did you mean 'steps'"),
        ("+stepz=2", "did you mean 'steps'"),
        ("beta=2", "model.beta"),
        ("+model.bta=2", "did you mean 'beta'"),
        ("model=vae model.beta=2", "it is a setting of model=beta_vae"),
        ("data.path=photos", "data=folder"),
        ("-m model=vae,beta_vae model.gamma=2", "model=factor_vae"),
        ("-m model=vae,beta_vae factor_vae.gamma=2", "not among the runs' models"),
        ("scoring=3", "group of settings"),
        ("+scoring.rows=3", "unknown setting 'scoring.rows'"),
        ("~model", "needs a _target_"),
        ("~model.nothing", "unknown setting"),
        ("model=beta_vea", "did you mean 'beta_vae'"),
        ("experiment=quickstart", "textbook"),
        ("model.beta=-1", "beta must be a number of at least 0"),
        ("model.beta=four", "beta must be a number"),
        ("model.likelihood=l2", "bernoulli, gaussian"),
        ("steps=0", "steps must be greater than or equal to 1, not 0"),
        ("val_every=1.5", "val_every must be a valid integer"),
        ("steps=${nothing}", "cannot fill in steps"),
        ("seed=-1", "seed must be"),
        ("lr=0", "lr must be above 0"),
        ("steps", "cannot read 'steps'"),
        ("metrics=[mgi]", "did you mean 'mig'"),
        ("scoring.exclude=[colour]", "unknown factor 'colour'"),
        ("scoring.distribution=test", "training, independent"),
        ("model=factor_vae batch_size=1", "batch_size of at least 2"),
        ("trainer.precision=16-mixed", "needs a CUDA GPU"),
        ("trainer.num_nodes=2", "torchrun or srun"),
        ("trainer.accumulate_grad_batches=0", "accumulate_grad_batches must be"),
        ("+trainer.profiler._target_=a.B", "takes a plain value"),
        ("-m seed=0,1 logger=csv logger.csv.save_dir=./${hydra:sweep.dir}", "give sweep_dir="),
        ("+trainer.max_epochs=3", "a run counts steps"),
        ("trainer.val_check_interval=5", "set val_every"),
        ("+trainer.gradient_clip=1", "did you mean 'trainer.gradient_clip_val'"),
        ("+trainer.gradient_clip_val=big", "Lightning refuses"),
        ("+trainer.strategy=ddp_spawn", "starts its own processes"),
        ("trainer.devices=[1]", "lists GPU 1"),
        ("optimizer=adan", "did you mean 'adam'"),
        ("+optimizer.momentum=0.9", "unknown optimizer setting 'momentum'"),
        ("optimizer.weight_decay=-1", "Invalid weight_decay"),
        ("optimizer._target_=torch.nn.Linear", "not a subclass of Optimizer"),
        ("logger=cvs", "did you mean 'csv'"),
        ("+callbacks.x._target_=io.open", "not a subclass of Callback"),
        ("+callbacks.x._target_=lightning.pytorch.callbacks.EarlyStopping", "'monitor'"),
        ("callbacks=early_stopping callbacks.early_stopping.mode=up", "cannot build the callback"),
        ("scoring.batch_size=0", "scoring.batch_size must be"),
        ("model.likelihood=${hydra:runtime.output_dir}", "before the run has a folder"),
        ("run_dir=${hydra:runtime.output_dir}", "cannot refer to"),
        ("-m seed=0,1 hydra.sweep.subdir=same", "its own folder"),
        ("seed=0,1", "add -m"),
        ("metrics=mig,dci", "metrics=[mig,dci]"),
        ("network.latents=1000000000000", "out of memory"),
        ("-m seed=0,1 hydra.launcher.n_jobs=0", "n_jobs must be"),
        ("-m seed=0,1 hydra/launcher=submitit_slurm trainer.precision=bf61-mixed", "did you mean 'bf16-mixed'"),
        ("-m seed=0,1 run_dir=x", "give sweep_dir="),
        ("-m seed=0,0", "the same run"),
        ("-m model.beta=1,-1", "beta--1_seed-0: beta must be"),
        ("-m seed=0,1 trainer.devices=2", "one device"),
        ("-m seed=0,1 hydra/launcher=submitit_slurm hydra.launcher.tasks_per_node=2", "must equal"),
        ("-m seed=0,1 resume=x", "repeat its command"),
        ("--config-dir=absent", "not a folder"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(capsys, "train", *tiny(*arguments.split()))
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(torch.cuda.is_available() or torch.mps.is_available(), reason="there is a GPU")
def test_a_gpu_that_is_not_there(capsys):
    assert "no such GPU" in refusal(capsys, "train", "trainer.accelerator=gpu")


def test_an_unwritable_folder(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert "cannot write to the folder" in refusal(capsys, "train", *tiny(), f"run_dir={tmp_path}/file/run")


def test_a_users_config_with_a_built_in_name_is_not_silently_ignored(tmp_path, capsys):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "vae.yaml").write_text("beta: 3")
    assert "rename it" in refusal(capsys, "train", "--config-dir", tmp_path)


def test_hydras_folders_resolve_to_those_that_disent_was_given(capsys):
    logger = ["logger=csv", "--cfg", "job"]
    assert main(["train", "run_dir=here", "logger.csv.save_dir=${hydra:run.dir}/a", *logger]) == 0
    assert main(["train", "-m", "sweep_dir=there", "logger.csv.save_dir=${hydra:sweep.dir}/b", *logger]) == 0
    printed = capsys.readouterr().out
    assert "save_dir: here/a" in printed
    assert "save_dir: there/b" in printed

import csv
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest
from support import events, history, refusal, results, same, saved_step, start, tiny, train, wait_until, weights

from disent import models
from disent.cli import main
from disent.runs.folder import Run
from disent.sweeps import sweep as sweeping
from disent.sweeps.checking import Needs, memory_needed
from disent.sweeps.local import Gpu, places
from disent.sweeps.planning import name_runs
from disent.training import composing
from disent.training.overrides import parse
from disent.training.resolving import resolve

SMALL = ["data=sprites", "data.size=32"]
NOSY = """
import os, torch
from lightning.pytorch import Callback

class Nosy(Callback):
    def on_train_start(self, trainer, model):
        print("parent", os.getppid(), "again" if hasattr(torch, "visited") else "first", flush=True)
        torch.visited = True
        if str(trainer.default_root_dir).endswith("seed-1"):
            os.kill(os.getpid(), 9)
"""


@pytest.mark.slow
def test_a_sweep_survives_a_crash_and_an_interrupt_and_then_finishes(tmp_path, capsys):
    sweep = tmp_path / "sweep"
    options = tiny("steps=150", "checkpoint_every=5", *SMALL)
    command = ["train", "-m", *options, "model.beta=1,4", f"sweep_dir={sweep}"]
    first, second = sweep / "beta-1_seed-0", sweep / "beta-4_seed-0"

    process = start(*command, "hydra.launcher.n_jobs=2", start_new_session=True)
    wait_until(lambda: max(saved_step(first), saved_step(second)) > 0, process)
    os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
    _, err = process.communicate()
    assert process.returncode == 130, err
    assert "Traceback" not in err
    assert "interrupted" in {results(first)["status"], results(second)["status"]}

    second.joinpath("checkpoints").mkdir(exist_ok=True)
    second.joinpath("checkpoints", "last.ckpt").write_bytes(b"damaged")
    assert main([*command, "hydra.launcher.n_jobs=1"]) == 1
    assert "1 of 2 runs failed" in capsys.readouterr().err
    assert "is damaged" in results(second)["error"]
    assert same(weights(first), weights(train(tmp_path / "alone", *options, "model.beta=1")))
    assert Run(first).config()["trainer"]["threads"] == 1
    with (sweep / "runs.csv").open(encoding="utf-8-sig") as file:
        assert sorted(row["status"] for row in csv.DictReader(file)) == ["failed", "finished"]

    # The finished run is known by its settings, although alone it would be named seed-0.
    before = Run(first).results_file.read_bytes()
    assert main(["train", "-m", *options, "model.beta=1.0", f"sweep_dir={sweep}"]) == 0
    printed = capsys.readouterr()
    assert "1 already finished" in printed.err
    assert "MIG" in printed.out
    assert "lr=0.001, not 0.01" in refusal(capsys, *command, "lr=0.01")
    assert Run(first).results_file.read_bytes() == before


@pytest.mark.slow
def test_a_preempted_job_saves_and_is_requeued(tmp_path):
    """submitit's local executor, given Slurm's two signals. test_slurm.py does the same on a real cluster."""
    run, options = tmp_path / "seed-3", tiny("seed=3", "steps=100", "checkpoint_every=5", *SMALL)
    command = ["train", "-m", *options, "hydra/launcher=submitit_local", f"sweep_dir={tmp_path}"]
    with ThreadPoolExecutor(1) as pool:
        sweep = pool.submit(main, command)
        alive = SimpleNamespace(poll=lambda: sweep.result() if sweep.done() else None, communicate=str)
        wait_until(lambda: saved_step(run) > 0, alive)
        (controller,) = tmp_path.glob(".submitit/[0-9]*")
        (job,) = psutil.Process(int(controller.name)).children()
        job.send_signal(signal.SIGTERM)
        wait_until(lambda: results(run)["status"] == "interrupted", alive)
        stopped_at = saved_step(run)
        job.send_signal(signal.SIGUSR2)
        assert sweep.result() == 0
    assert (results(run)["status"], saved_step(run)) == ("finished", 100)
    assert f"Resuming from step {stopped_at}:" in Run(run).log_file.read_text()


@pytest.mark.parametrize(
    ("free", "most", "expected"),
    [([80], 4, "0000"), ([80, 80], 4, "0101"), ([5, 1], 4, "010"), ([1, 1, 1], 2, "012"), ([999], 64, "0" * 28)],
)
def test_runs_are_dealt_out_over_the_gpus_as_cores_and_memory_allow(free, most, expected):
    assert places(dict(zip("012", free, strict=False)), 2, most) == list(expected)


@pytest.fixture
def side_by_side(monkeypatch):
    """As on a GPU, but the card's process computes on the CPU."""

    def check(*arguments, real=sweeping.check, **options):
        return [(config, Needs(("",), 1)) for config, _ in real(*arguments, **options)]

    monkeypatch.setattr(sweeping, "check", check)


@pytest.mark.slow
def test_side_by_side_equals_alone_bit_for_bit_for_runs_that_differ(tmp_path, side_by_side):
    common = [*SMALL, "steps=24", "val_every=12", "log_every=5", "metrics=[]", "network.latents=5"]
    differing = [
        ["experiment=fast", "model=factor_vae", "model.align=true", "batch_size=32"],
        ["experiment=textbook", "model=ada_gvae", "data.style=noisy", "steps=13", "callbacks=early_stopping"],
        ["experiment=images", "model=qlae", "data.style=color", "trainer.precision=bf16-mixed", "steps=9"],
    ]
    with composing.session(None):
        jobs = [composing.compose_all(parse(tiny(*common, *own, f"sweep_dir={tmp_path}")))[0] for own in differing]
        jobs[0].composed.hydra.launcher.n_jobs = 3
        _, runs, _ = sweeping.sweep(jobs, [resolve(job, None, number) for number, job in enumerate(jobs)])
    for number, (run, own) in enumerate(zip(runs, differing, strict=True)):
        assert "goes on alone" not in run.log_file.read_text()
        alone = train(tmp_path / str(number), *common, *own, "trainer.threads=1")
        assert same(weights(run.folder), weights(alone))
        assert history(run.folder) == history(alone)
        first, second = (events(folder) for folder in (run.folder, alone))
        for tag in second.Tags()["scalars"]:
            assert [(one.step, one.value) for one in first.Scalars(tag)] == [
                (one.step, one.value) for one in second.Scalars(tag)
            ]


@pytest.mark.slow
def test_side_by_side_a_run_survives_an_interrupt_and_the_death_of_its_card(tmp_path, side_by_side, monkeypatch):
    run, options = tmp_path / "seed-0", tiny(*SMALL, "steps=400", "log_every=5", "checkpoint_every=150", "metrics=[]")
    command, gpus = ["train", "-m", *options, f"sweep_dir={tmp_path}"], []
    monkeypatch.setattr(Gpu, "greeting", lambda self, real=Gpu.greeting: gpus.append(self) or real(self))

    def train_until(condition, act):
        def watch():
            wait_until(condition, SimpleNamespace(poll=lambda: None))
            act()

        with ThreadPoolExecutor(1) as pool:
            pool.submit(watch)
            return main(command)

    assert train_until(lambda: saved_step(run) >= 0, lambda: signal.raise_signal(signal.SIGTERM)) == 143
    assert results(run)["status"] == "interrupted"
    stopped_at = saved_step(run)
    assert 0 < stopped_at < 400
    assert train_until(lambda: saved_step(run) > stopped_at, lambda: gpus[-1]._process.kill()) == 0
    assert "goes on alone" in Run(run).log_file.read_text()
    assert same(weights(run), weights(train(tmp_path / "unbroken", *options, "trainer.threads=1")))


def test_a_runs_gpu_memory_grows_with_its_batch_and_its_images():
    small, large = (models.VAE(models.Locatello((1, side, side))) for side in (64, 128))
    first, second = (memory_needed(model, 128) - memory_needed(model, 64) for model in (small, large))
    assert first > 64 * 2 * 4 * 32**3  # the first layer's output and the last one's input, in float32
    assert second == pytest.approx(4 * first, rel=0.05)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only there are runs forked")
def test_a_sweep_imports_once_and_no_run_sees_what_another_did(tmp_path, monkeypatch):
    (tmp_path / "nosy.py").write_text(NOSY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    options = tiny("seed=0,1,2", "metrics=[]", "steps=1", "+callbacks.nosy._target_=nosy.Nosy", *SMALL)
    assert main(["train", "-m", *options, "hydra.launcher.n_jobs=1", "sweep_dir=sweep"]) == 1
    runs = [Run(tmp_path / "sweep" / f"seed-{seed}") for seed in range(3)]
    assert [run.read_results().error for run in runs] == [None, "killed by signal 9", None]
    assert len({re.search(r"parent \d+ first", run.log_file.read_text())[0] for run in runs}) == 1


def test_names_are_distinct_and_fit_for_a_path():
    runs = [
        ["data.path='a/β'", "+model.path=1"],
        ["data.path='a/γ'", "+model.path=1"],
        ["data.path=../b", "+model.path=2"],
    ]
    assert name_runs(runs, [0, 0, 0]) == [
        "data.path-a_model.path-1_seed-0",
        "data.path-a_model.path-1_seed-0_2",
        "data.path--b_model.path-2_seed-0",
    ]

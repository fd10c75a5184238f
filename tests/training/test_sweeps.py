import csv
import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import psutil
import pytest
from support import refusal, results, same, saved_step, start, tiny, train, wait_until, weights

from disent.cli import main
from disent.runs.folder import Run
from disent.training.launch.planning import name_runs

SMALL = ["data=sprites", "data.size=32"]


def test_a_sweep_survives_a_crash_and_an_interrupt_and_then_finishes(tmp_path, capsys):
    sweep = tmp_path / "sweep"
    options = tiny("steps=300", "checkpoint_every=5", *SMALL)
    command = ["train", "-m", *options, "model.beta=1,4", "hydra.launcher.n_jobs=2", f"sweep_dir={sweep}"]
    first, second = sweep / "beta-1_seed-0", sweep / "beta-4_seed-0"

    process = start(*command, start_new_session=True)
    wait_until(lambda: max(saved_step(first), saved_step(second)) > 0, process)
    os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
    _, err = process.communicate()
    assert process.returncode == 130, err
    assert "Traceback" not in err
    assert "interrupted" in {results(first)["status"], results(second)["status"]}

    second.joinpath("checkpoints").mkdir(exist_ok=True)
    second.joinpath("checkpoints", "last.ckpt").write_bytes(b"damaged")
    assert main(command) == 1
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
    assert "mig" in printed.out
    assert "lr=0.001, not 0.01" in refusal(capsys, *command, "lr=0.01")
    assert Run(first).results_file.read_bytes() == before


def test_a_preempted_job_saves_and_is_requeued(tmp_path):
    """submitit's local executor, given Slurm's two signals. test_slurm.py does the same on a real cluster."""
    run, options = tmp_path / "seed-3", tiny("seed=3", "steps=150", "checkpoint_every=5", *SMALL)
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
    assert (results(run)["status"], saved_step(run)) == ("finished", 150)
    assert f"Resuming from step {stopped_at}:" in Run(run).log_file.read_text()


@pytest.mark.parametrize(
    ("gpus", "n_jobs", "expected"),
    [(("3", "5"), -1, ["3", "5"]), (("3", "5"), 4, ["3", "3", "5", "5"]), (("7",), 3, ["7"] * 3), ((), -1, [None] * 4)],
)
def test_runs_at_once_are_spread_over_the_gpus_and_share_them(gpus, n_jobs, expected, tmp_path, monkeypatch):
    found = []

    def check(configs, *_, **__):
        return gpus

    def launch(master, worker, *_):
        together = Barrier(master.hydra.launcher.n_jobs)

        def hold(_):
            with worker._gpu() as environment:
                together.wait(30)
                return environment.get("CUDA_VISIBLE_DEVICES")

        with ThreadPoolExecutor(together.parties) as pool:
            found.extend(pool.map(hold, range(together.parties)))

    for name, value in {"_check": check, "_launch": launch, "cpu_count": lambda: 8}.items():
        monkeypatch.setattr(f"disent.training.launch.sweep.{name}", value)
    main(["train", "-m", "seed=0,1,2,3", f"hydra.launcher.n_jobs={n_jobs}", f"sweep_dir={tmp_path}"])
    assert Counter(found) == Counter(expected)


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

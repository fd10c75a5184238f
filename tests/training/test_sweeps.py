import csv
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from support import refusal, results, same, saved_step, start, tiny, train, wait_until, weights

from disent.cli import main
from disent.runs.folder import Run
from disent.training.launch.planning import name_runs
from disent.training.launch.worker import Worker


def test_a_sweep_survives_a_crash_and_an_interrupt_and_then_finishes(tmp_path, capsys):
    sweep = tmp_path / "sweep"
    options = tiny("steps=300", "checkpoint_every=5", "data=sprites", "data.size=32")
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


def test_submitit_runs_a_sweep(tmp_path):
    assert main(["train", "-m", *tiny("seed=3"), "hydra/launcher=submitit_local", f"sweep_dir={tmp_path}"]) == 0
    assert results(tmp_path / "seed-3")["status"] == "finished"
    assert list(tmp_path.glob(".submitit/*/*result.pkl"))


def test_runs_that_overlap_get_different_gpus(tmp_path):
    worker, together = Worker(tmp_path / ".stop", None, ("3", "5")), Barrier(2)

    def hold(_):
        with worker._gpu() as environment:
            together.wait(30)
            return environment["CUDA_VISIBLE_DEVICES"]

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(hold, range(4))) == ["3", "3", "5", "5"]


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

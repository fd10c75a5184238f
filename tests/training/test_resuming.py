import json
import signal

import numpy as np
import pytest
import torch
from support import events, history, refusal, results, same, saved_step, start, tiny, train, wait_until, weights
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from disent.cli import main
from disent.runs.claiming import locked
from disent.runs.folder import Run
from disent.runs.logger import RunLogger


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        ["model=factor_vae"],
        ["data=color_dsprites", "trainer.precision=bf16-mixed"],
        ["model=pose_vae", "+model.warmup.steps=5", "+model.merge.steps=5", "trainer.precision=bf16-mixed"],
    ],
)
def test_an_extended_run_equals_an_unbroken_one(options, tmp_path):
    unbroken, extended = train(tmp_path / "a", *options, "steps=5"), train(tmp_path / "b", *options, "steps=2")
    assert main(["train", f"resume={extended}", "steps=5"]) == 0
    assert same(weights(unbroken), weights(extended))
    assert results(unbroken)["scores"] == results(extended)["scores"]
    assert [entry["step"] for entry in history(extended)] == [2, 5]


@pytest.mark.slow
def test_signals_save_and_a_kill_loses_nothing_but_time(tmp_path):
    options = tiny("model=factor_vae", "steps=100000", "val_every=100000", "checkpoint_every=7", "log_every=1")
    broken = tmp_path / "broken"
    for number, status in [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]:
        goal = saved_step(broken) + 8
        process = start("train", *([f"resume={broken}"] if broken.exists() else [*options, f"run_dir={broken}"]))
        wait_until(lambda goal=goal: saved_step(broken) >= goal, process)
        process.send_signal(number)
        _, err = process.communicate()
        assert process.returncode == status, err
        if number != signal.SIGKILL:
            assert err.splitlines()[1:] == [f"Stopped and saved. To go on: disent train resume={broken}"]
            assert results(broken)["status"] == "interrupted"
            assert events(broken).Scalars("loss/kl")[-1].step == saved_step(broken)

    steps = saved_step(broken) + 5
    assert main(["train", f"resume={broken}", f"steps={steps}"]) == 0
    assert same(weights(broken), weights(train(tmp_path / "whole", *options, f"steps={steps}")))
    assert not list(broken.rglob("*.partial"))


@pytest.mark.slow
def test_tensorboard_forgets_the_steps_that_a_kill_lost(tmp_path):
    train(tmp_path, "steps=3", "log_every=1")
    for file in tmp_path.glob("events.*"):
        file.unlink()
    board = RunLogger(tmp_path, 0)  # as a first start that got to step 5
    for step in range(1, 6):
        board.log_metrics({"loss/kl": 0.0}, step)
    board.close()
    next(tmp_path.glob("events.*")).rename(tmp_path / "events.out.tfevents.0")  # names order files only to the second
    assert main(["train", f"resume={tmp_path}", "steps=6"]) == 0
    served = EventAccumulator(str(tmp_path))  # the reader behind the real server
    served.Reload()
    assert [event.step for event in served.Tensors("loss/kl")] == [1, 2, 3, 4, 5, 6]


@pytest.mark.slow
def test_damaged_results_are_made_anew(tmp_path):
    before = results(train(tmp_path))
    (tmp_path / "results.json").write_text('{"format": 1, "sta')
    assert main(["train", f"resume={tmp_path}"]) == 0
    assert (results(tmp_path)["status"], results(tmp_path)["scores"]) == ("finished", before["scores"])
    assert len(history(tmp_path)) == 1


@pytest.mark.slow
def test_a_truncated_history_does_not_block_a_resume(tmp_path):
    whole = train(tmp_path / "whole", "steps=9")
    run = train(tmp_path / "run")
    (run / "history.json").write_text((run / "history.json").read_text()[:50])
    assert main(["train", f"resume={run}", "steps=9"]) == 0
    assert same(weights(run), weights(whole))
    assert [entry["step"] for entry in history(run)] == [9]
    assert (run / "history.damaged").exists()


@pytest.mark.slow
def test_a_changed_data_file_is_not_taken_for_the_runs_own(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DISENT_CACHE", str(tmp_path / "cache"))

    def write(seed):
        rng = np.random.default_rng(seed)
        np.savez(tmp_path / "mine.npz", images=rng.random((60, 16, 16)), factors=rng.integers(0, 3, (60, 2)))

    write(0)
    options = ["data=file", f"data.path={tmp_path / 'mine.npz'}", "data.size=16"]
    run = train(tmp_path / "sweep" / "seed-0", *options)
    write(0)
    assert main(["train", f"resume={run}", "steps=7"]) == 0
    write(1)
    for command, status, cause in [
        (["train", f"resume={run}", "steps=8"], 1, "have changed"),
        (["train", "-m", *tiny(*options, "steps=7"), f"sweep_dir={run.parent}"], 1, "data.fingerprint="),
        (["evaluate", str(run), "--no-audit"], 0, "warning: the data"),
    ]:
        capsys.readouterr()
        assert main(command) == status
        assert cause in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("step", [3, 6])
def test_a_validation_that_was_cut_short_is_made_up(step, tmp_path, monkeypatch):
    write = Run.write_history

    def crash(self, validations):
        if validations and validations[-1].step == step:
            raise OSError("the disk is full")
        write(self, validations)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "write_history", crash)
        assert main(["train", *tiny("val_every=3"), f"run_dir={tmp_path}"]) == 1
    assert saved_step(tmp_path) == step
    assert main(["train", f"resume={tmp_path}"]) == 0
    assert [entry["step"] for entry in history(tmp_path)] == [3, 6]
    assert [event.step for event in events(tmp_path).Scalars("validation/kl")] == [3, 6]
    assert (results(tmp_path)["status"], saved_step(tmp_path)) == ("finished", 6)


@pytest.mark.slow
def test_what_cannot_be_resumed_is_refused(tmp_path, capsys):
    run = Run(train(tmp_path / "run"))
    resume = ["train", f"resume={run.folder}"]
    assert "model.beta cannot change" in refusal(capsys, *resume, "model.beta=2")
    assert "did you mean 'steps'" in refusal(capsys, *resume, "stepz=9")
    assert "less than the 6" in refusal(capsys, *resume, "steps=3")
    assert "no run to resume" in refusal(capsys, "train", f"resume={tmp_path / 'absent'}")
    assert "config.yaml is missing" in refusal(capsys, "train", f"resume={tmp_path}")
    assert "is a file" in refusal(capsys, "train", f"resume={run.config_file}")
    with locked(run.lock_file, run.folder):
        assert "another process" in refusal(capsys, *resume, "steps=9")
    run.write_config(run.config() | {"seed": 5})
    assert "but 0 in the checkpoint" in refusal(capsys, *resume, "steps=9")
    run.checkpoint.unlink()
    assert "no checkpoint" in refusal(capsys, *resume, "steps=9")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.slow
def test_damaged_foreign_and_newer_files_are_refused(tmp_path, capsys):
    run = Run(train(tmp_path / "run"))
    whole, content = run.checkpoint.read_bytes(), torch.load(run.checkpoint, weights_only=True)
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]):
        run.checkpoint.write_bytes(damaged)
        for command in (["evaluate", run.folder], ["traverse", run.folder], ["train", f"resume={run.folder}"]):
            assert "is damaged" in refusal(capsys, *command)

    sprung = tmp_path / "sprung"
    foreign = content["config"] | {"network": {"_target_": "io.open", "file": str(sprung), "mode": "w"}}
    for changes, cause in [
        ({"extra": Trap(sprung)}, "more than tensors"),
        ({"config": foreign}, "not a subclass of Network"),
        ({"format": 99}, "has format 99"),
        ({"state_dict": {}}, "do not fit"),
    ]:
        torch.save(content | changes, run.checkpoint)
        assert cause in refusal(capsys, "evaluate", run.checkpoint)
    assert not sprung.exists()

    run.checkpoint.write_bytes(whole)
    run.results_file.write_text(json.dumps(run.results() | {"format": 2}))
    assert "has format 2" in refusal(capsys, "train", f"resume={run.folder}", "steps=9")

import pytest
import torch
from support import train
from threadpoolctl import threadpool_info, threadpool_limits

from disent.models import VAE
from disent.runs.config import TrainerConfig
from disent.training.launch import ranks
from disent.utils import hardware


@pytest.fixture
def threads(monkeypatch):
    """The thread count on a machine of eight cores, given each one's load."""
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(ranks, "cpu_count", lambda: 8)

    def choose(load, cores=range(8), asked="auto"):
        monkeypatch.setattr(hardware.psutil, "cpu_percent", lambda *_, **__: load)
        monkeypatch.setattr(hardware.os, "sched_getaffinity", lambda _: set(cores), raising=False)
        options = {"accelerator": "cpu", "devices": 1, "num_nodes": 1, "precision": "32-true", "compile": False}
        return ranks.Ranks.of(TrainerConfig(**options, threads=asked)).threads

    return choose


def test_light_load_changes_nothing(threads, capsys):
    assert threads([100, 100] + [10] * 6) == 4
    assert capsys.readouterr().err == ""


def test_busy_cores_are_left_to_their_programs(threads, capsys):
    assert threads([100] * 6 + [3, 3]) == 2
    assert "trainer.threads=2 rather than 4" in capsys.readouterr().err
    assert threads([100] * 8) == 1


def test_only_our_own_cores_count(threads):
    assert threads([0] * 4 + [100] * 4, cores=range(4)) == 4
    assert threads([0] * 4 + [100] * 4, cores=range(3, 8)) == 1


def test_a_number_is_kept(threads):
    assert threads([100] * 8, asked=3) == 3


@pytest.mark.slow
def test_aligning_solves_with_the_runs_threads_whatever_the_machine_has(tmp_path, monkeypatch):
    """Or a seed would give one model alone and another in a sweep."""
    seen = set()

    def solve(self, real=VAE.solve):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return real(self)

    monkeypatch.setattr(VAE, "solve", solve)
    with threadpool_limits(2, "blas"):
        train(tmp_path, "data=sprites", "data.size=32", "model.align=true", "trainer.threads=1", "metrics=[]")
    assert seen == {1}

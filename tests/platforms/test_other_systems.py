"""What macOS, Windows and containers do differently, as far as Linux can act it out."""

import contextlib
import multiprocessing
import os
import re
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path, PureWindowsPath

import pytest
import torch
from support import ROOT, refusal, tiny

from disent.training.launch.stopping import KeepAlive, is_released, stop_with
from disent.training.overrides import parse
from disent.utils import files, terminal
from disent.utils.hardware import choose_device, full_precision
from disent.utils.signals import StopSignal


@pytest.mark.parametrize(("macos", "chosen"), [((14, 7), "cpu"), ((15, 0), "mps")])
def test_an_old_mac_does_not_train_on_its_gpu(macos, chosen, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *version: macos >= version)
    assert (choose_device("auto"), choose_device("mps")) == (chosen, "mps")  # scoring takes no gradients
    if chosen == "cpu":
        assert "before macOS 15" in refusal(capsys, "train", *tiny("trainer.accelerator=mps"))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_full_precision_holds_however_less_was_allowed_and_then_gives_it_back():
    """In a fork each, since these switches belong to the process."""
    backends = torch.backends
    operations = [backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv]

    def check(allow):
        allow()
        before = [operation.fp32_precision for operation in operations]
        with full_precision():
            assert {operation.fp32_precision for operation in operations} <= {"none", "ieee"}
        assert [operation.fp32_precision for operation in operations] == before
        backends.fp32_precision = "ieee"  # which only an operation with a setting of its own ignores
        assert backends.cudnn.conv.fp32_precision == "ieee" or torch.__version__ < "2.14"

    def check_flags(allow):
        allow()
        before = [backends.cudnn.allow_tf32, *(operation.fp32_precision for operation in operations)]
        with full_precision(torch.device("cuda")):
            with full_precision(), backends.cudnn.flags(enabled=False):
                assert not backends.cudnn.enabled
            assert {operation.fp32_precision for operation in operations} <= {"none", "ieee"}
        assert [backends.cudnn.allow_tf32, *(operation.fp32_precision for operation in operations)] == before

    for allow in (
        lambda: None,
        lambda: torch.set_float32_matmul_precision("high"),
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(backends.cuda.matmul, "allow_tf32", True),
        lambda: setattr(backends.cuda.matmul, "fp32_precision", "tf32"),
        lambda: setattr(backends, "fp32_precision", "tf32"),
    ):
        for target in (check, check_flags):
            process = multiprocessing.get_context("fork").Process(target=target, args=(allow,))
            process.start()
            process.join()
            assert process.exitcode == 0


@pytest.mark.parametrize("path", ["C:\\runs\\a\\", "\\\\host\\share\\\\", "C:\\Ada's\\'runs\\ (2)", "a\\\\'b"])
def test_a_windows_path_is_read_as_typed(path):
    assert [override.value() for override in parse([f"run_dir={path}", f"data.path={path}"])] == [path, path]


def test_a_path_can_be_pasted_into_any_windows_shell(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    pasted = [terminal.pasteable(PureWindowsPath(path)) for path in ("runs\\vae-1", "C:\\my runs\\a")]
    assert pasted == ["runs/vae-1", '"C:/my runs/a"']


@pytest.mark.parametrize(("winerror", "refusals", "content"), [(5, 3, "new"), (32, 99, "old"), (None, 1, "old")])
def test_a_file_that_a_reader_holds_open_is_replaced_once_it_is_free(
    winerror, refusals, content, tmp_path, monkeypatch
):
    file, pauses, replace = tmp_path / "results.json", [], Path.replace
    file.write_text("old")

    def replace_as_on_windows(source, target):
        if len(pauses) < refusals:
            error = PermissionError("Access is denied")
            error.winerror = winerror
            raise error
        replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_as_on_windows)
    monkeypatch.setattr(files.time, "sleep", pauses.append)
    with pytest.raises(PermissionError) if content == "old" else contextlib.nullcontext():
        files.write_text(file, "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]
    assert sum(pauses) < 6


def test_a_lock_reaches_the_handler_without_os_kill(monkeypatch):
    monkeypatch.delattr(os, "kill")  # on Windows it ends the process, which then saves nothing
    with StopSignal() as stop, KeepAlive() as lock:
        stop_with(lock.path)
        assert not is_released(lock.path)
        assert not stop.number
        lock.release()
        deadline = time.monotonic() + 30
        while not stop.number and time.monotonic() < deadline:
            time.sleep(0.01)
    assert stop.number == signal.SIGTERM


@pytest.mark.slow
def test_a_lock_is_released_with_its_holder(tmp_path):
    code = "from disent.training.launch.stopping import *\nwith KeepAlive() as lock: input(lock.path + '\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as holder:
        lock = holder.stdout.readline().strip()
        assert not is_released(lock)
        holder.kill()
    assert is_released(lock)


def test_compiled_code_needs_no_writable_folder(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])  # as if none of its places would do
    users = [file for file in (ROOT / "disent").rglob("*.py") if re.search("@compiled|njit", file.read_text())]
    loaded = {file.stem: runpy.run_path(str(file)) for file in users}
    assert {"outlines", "trees"} <= set(loaded)

    def double(values):
        return 2 * values

    assert loaded["jit"]["compiled"](double)(1.5) == 3

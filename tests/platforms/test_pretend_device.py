"""Every GPU test, and some more, on a pretend accelerator."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT
from torch.utils import backend_registration

HERE = Path(__file__).parent


@pytest.mark.slow
@pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend") or sys.platform != "linux",
    reason="it needs a torch that can register a device from Python, and a fork server",
)
def test_the_gpu_tests_pass_on_the_pretend_device():
    files = [HERE / "test_gpu.py", HERE / "pretend_checks.py"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, HERE])), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "pretend_cuda", "-p", "no:cacheprovider", *files]
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout.splitlines()[-1]

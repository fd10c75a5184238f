"""The whole command on a pretend accelerator: every model, network, optimiser and precision is in one run at least."""

import json
import os
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import pytest
import yaml
from support import ROOT, results, saved_step
from torch.utils import backend_registration

from disent.training.launch.ranks import PRECISIONS

pytestmark = pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this torch cannot register a device from Python",
)
SHORT = ["steps=4", "val_every=4", "batch_size=4", "metrics=[mig]", "scoring.train_rows=24", "scoring.test_rows=8"]
SHORT += ["scoring.audit=false", "data=sprites", "data.size=32"]


def configs(group):
    return {file.stem: yaml.safe_load(file.read_text()) for file in sorted((ROOT / "configs" / group).glob("*.yaml"))}


def covering_set():
    """A run for each class of model, with the other choices dealt out in turn. A model may bring its own network."""
    models = {config["_target_"]: name for name, config in reversed(configs("model").items()) if "_target_" in config}
    brought = {
        name: network
        for name, config in configs("model").items()
        for default in config.get("defaults", [])
        for key, network in (default.items() if isinstance(default, dict) else [])
        if "/network" in key
    }
    networks = cycle(name for name in configs("network") if name not in brought.values())
    turns = zip(cycle(configs("optimizer")), cycle(PRECISIONS), cycle(["plain", "plain", "color", "noisy"]))
    cases = []
    for name in sorted(models.values()):
        optimizer, precision, style = next(turns)
        latents = f"network.latents={5 if name == 'joint_vae' else 3}"
        network = [] if name in brought else [f"network={next(networks)}", latents]
        cases.append([f"model={name}", *network, f"optimizer={optimizer}", f"trainer.precision={precision}"])
        cases[-1] += [f"data.style={style}", *["optimizer.basis_every=1"] * (optimizer == "soap")]
    aligned = ["model=factor_vae", "model.align=true", "trainer.precision=bf16-mixed", "network.latents=3"]
    return [
        ["experiment=fast"],
        *cases,
        [*aligned, "steps=10", "val_every=10", "batch_size=16"],
    ]  # it first turns at step 3


@pytest.mark.slow
def test_every_choice_trains_validates_and_resumes_and_an_ordinary_step_never_waits(tmp_path):
    cases = covering_set()
    script = Path(__file__).with_name("pretend_runs.py")
    command = [sys.executable, script, tmp_path, json.dumps([[*SHORT, *case] for case in cases])]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    chosen = {"network=pose", *(override for case in cases for override in case)}  # its model brings that one
    assert chosen >= {f"{group}={name}" for group in ("network", "optimizer") for name in configs(group)}
    assert chosen >= {f"trainer.precision={precision}" for precision in PRECISIONS}
    outcomes = json.loads((tmp_path / "outcomes.json").read_text())
    for number, (case, outcome) in enumerate(zip(cases, outcomes, strict=True)):
        run = tmp_path / str(number)
        assert outcome["error"] is None, f"{case}\n{outcome['error']}"
        assert outcome["statuses"] == [143, 0], (case, done.stderr)  # interrupted, and then resumed
        assert (results(run)["status"], saved_step(run)) == ("finished", 10 if "steps=10" in case else 4)
        assert "mig" in results(run)["scores"]
        assert (run / "traversals" / "grid.png").exists()
        assert outcome["tf32"] == 0, case
        # float16's scaler must learn whether a gradient overflowed, unless the optimiser is a fused one.
        allowed = "trainer.precision=16-mixed" in case and "optimizer=soap" in case
        assert len(outcome["waits"]) <= allowed, (case, outcome["waits"])
    assert outcomes[0]["launches"] <= 300  # of the fast recipe

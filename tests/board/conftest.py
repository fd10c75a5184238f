import shutil
from pathlib import Path

import pytest
from models.test_latents import FEW, Mixed
from support import train

import disent
from disent.data import Sprites
from disent.models import Broadcast

SMALL = ["data=sprites", "data.size=32", "network=broadcast"]


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """Tests that change a run work on a copy."""
    folder = tmp_path_factory.mktemp("board")
    shutil.copytree(Path(__file__).parents[1] / "released" / "format_1", folder / "released")
    data = Sprites(32)
    model = Mixed(network=Broadcast(data.shape, 4))
    disent.train(model, data, 3, ["mig"], folder / "mixed", batch_size=4, scoring=FEW, accelerator="cpu")
    shared = [*SMALL, "steps=4", "lr=0.02", "metrics=[r2,mig]"]
    train(folder / "sweep" / "beta-4", *shared, "model.beta=4", "val_every=2", "scoring.audit=true")
    train(folder / "sweep" / "beta-16", *shared, "model.beta=16")
    train(folder / "sweep" / "beta-1", *shared, "model.beta=1", "val_every=1")
    return folder

import pytest
from board.known import Known, write_blobs, write_images, write_table
from models.test_latents import FEW, Mixed
from support import train

import disent
from disent.data import ImageFile, ImageFolder, Sprites
from disent.models import BetaVAE, Small

SMALL = ["data=sprites", "data.size=32"]


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """Tests that change a run work on a copy."""
    folder, files = tmp_path_factory.mktemp("board"), tmp_path_factory.mktemp("images")
    options = {"batch_size": 4, "scoring": FEW, "accelerator": "cpu", "val_every": 100}
    labels = {"factors_path": files / "labels.csv", "kinds": ["categorical", "ordered"]}
    data = ImageFolder(write_images(files), size=32, cache_dir=files, **labels)
    with pytest.MonkeyPatch.context() as patch:  # its decoder is untrained, which would cost its latents their labels
        patch.setattr("disent.evaluation.evaluator.explains_nothing", lambda _: False)
        disent.train(Known(network=Small(data.shape, 4)), data, 1, ["mig"], folder / "known", **options)
    data = ImageFile(write_blobs(files), size=32, cache_dir=files)
    disent.train(BetaVAE(beta=2, network=Small(data.shape, 3)), data, 1, [], folder / "bare", **options)
    table = [f"data.factors_path={write_table(files)}", "data.kinds=[categorical,continuous,continuous]"]
    blobs = ["data=file", f"data.path={data.path}", "data.size=32", f"data.cache_dir={files}", *table]
    train(
        folder / "told",
        *blobs,
        "data.pin=[place]",
        "data.condition=[batch,dose]",
        "lr=0.02",
        "metrics=[]",
        "model.beta=3",
    )
    data = Sprites(32)
    disent.train(Mixed(network=Small(data.shape, 4)), data, 3, ["mig"], folder / "mixed", **options)
    shared = [*SMALL, "steps=4", "lr=0.02", "metrics=[r2,mig]"]
    train(folder / "sweep" / "beta-4", *shared, "model.beta=4", "val_every=2", "scoring.audit=true")
    train(folder / "sweep" / "beta-16", *shared, "model.beta=16")
    train(folder / "sweep" / "beta-1", *shared, "model.beta=1", "val_every=3")
    return folder

"""What only the pretend device can show: calls from the host, and that its playback catches what a graph freezes."""

import copy
from contextlib import nullcontext

import pytest
from gpu_support import SMALL, fit, parts_of
from pretend_device import RULES
from support import same, train

from disent.models import moments
from disent.optimizers import SOAP
from disent.replay import dials, steps
from disent.training.plugins.progress import Progress


def test_a_replayed_step_of_the_fast_recipe_makes_twelve_calls_and_never_waits(tmp_path, monkeypatch):
    """Step 15 is logged, and leaves no wait behind."""
    seen = {}

    def count(self, trainer, model, *_):
        seen[model.step] = RULES.launches, list(RULES.waits)
        RULES.waits, RULES.launches = [], 0

    monkeypatch.setattr(Progress, "on_train_batch_end", count)
    train(tmp_path, *SMALL, "experiment=fast", "trainer.accelerator=cuda", "metrics=[]", "steps=20", "log_every=15")
    for step in (17, 18, 19):
        assert seen[step][0] <= 12
        assert not seen[step][1]


@pytest.mark.parametrize(
    ("owner", "name", "undone"),
    [
        (dials.Dials, "turned", lambda self: nullcontext()),
        (SOAP, "phase", ()),
        (steps.Replayer, "verify", lambda self: None),
    ],
    ids=["a number", "a branch", "an address"],
)
def test_playback_shows_what_is_frozen(owner, name, undone, monkeypatch):
    monkeypatch.setattr(moments, "_MEASURED", 24 if name == "verify" else 4)
    monkeypatch.setattr(steps, "_agree", lambda *_: True)
    monkeypatch.setattr(owner, name, undone)
    parts = parts_of(*SMALL, "experiment=fast", "model.likelihood=relative", "optimizer.basis_every=2", "steps=8")
    eager, replayed = parts.model, copy.deepcopy(parts.model)
    fit(eager, parts.dataset, graphs=False, steps=8)
    assert fit(replayed, parts.dataset, steps=8)
    assert not same(eager.state_dict(), replayed.state_dict())

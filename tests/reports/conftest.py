import pytest
from PIL import Image

from disent.plots.grids import to_bytes
from disent.reports import page, paper


@pytest.fixture
def no_drawing(monkeypatch):
    """Figures take most of a comparison's time."""
    for module in (page, paper):
        monkeypatch.setattr(module, "draw", lambda *_: to_bytes(Image.new("L", (8, 8))))

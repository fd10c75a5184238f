"""The notebook, and what the manual's reference is built from."""

import json
import pkgutil
import re
from functools import partial
from inspect import isclass, isfunction, ismodule, signature

import pytest
import yaml
from support import ROOT

import disent
from disent.models import BetaVAE


@pytest.mark.slow
def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(disent, "train", partial(disent.train, steps=30, val_every=30))
    cells, names = json.loads((ROOT / "examples" / "first_steps.ipynb").read_bytes())["cells"], {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["codes"].shape == (5, 12)
    assert set(names["checked"].scores) == {"mig"}


def test_every_public_name_is_in_the_reference_and_has_a_docstring():
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert {f"disent.{name}" for name in disent.__all__} <= set(listed)
    public = []
    for found in map(pkgutil.resolve_name, listed):
        public += [getattr(found, name) for name in found.__all__] if ismodule(found) else [found]
    # A dataclass without one is given its signature.
    described = [one for one in public if isclass(one) or isfunction(one)]
    assert [one.__name__ for one in described if not one.__doc__ or one.__doc__.startswith(f"{one.__name__}(")] == []


def test_every_page_is_in_the_sites_menu():
    listed = re.findall(r"- (\S+\.md)$", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))


def test_the_version_is_the_same_everywhere():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["version"] == disent.__version__
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.M)[1] == disent.__version__


def test_a_model_shows_its_constructors_arguments():
    assert list(signature(BetaVAE).parameters) == ["beta", "options"]

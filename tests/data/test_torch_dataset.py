import numpy as np
import pytest
import torch
from torch.utils.data import TensorDataset
from torchvision.transforms import v2

from disent.data import TorchDataset
from disent.errors import DisentError

IMAGES = torch.rand(200, 1, 8, 8, generator=torch.Generator().manual_seed(0))
LABELS = torch.arange(200) % 3


class Transformed(TensorDataset):
    def __init__(self, transform):
        super().__init__(IMAGES, LABELS)
        self.change, self.reads = transform, 0

    def __getitem__(self, row):
        self.reads += 1
        return self.change(IMAGES[row % 200]), LABELS[row % 200]


def fingerprint(transform):
    return TorchDataset(Transformed(transform)).fingerprint()


def test_a_fingerprint_covers_the_pixels_and_random_transforms():
    changes = [torch.clone, torch.fliplr, lambda x: 1 - x, lambda x: 0.98 * x]
    changes += [v2.RandomHorizontalFlip(0.5), v2.GaussianNoise(sigma=0.01), v2.GaussianNoise(sigma=0.02)]
    found = list(map(fingerprint, changes))
    assert len(set(found)) == len(changes) and found == list(map(fingerprint, changes))


def test_a_fingerprint_survives_rounding_and_extends_the_one_that_old_runs_have():
    assert fingerprint(lambda x: x / 3 * 3 + 1e-7) == fingerprint(torch.clone)
    assert fingerprint(torch.clone).startswith("a0e7ca44432c-")  # as release bc624d5 gave it


def test_a_transform_with_its_own_generator_can_still_resume(capsys):
    def noisy(image):
        return image * np.random.default_rng().random()

    assert fingerprint(noisy) == fingerprint(noisy) != fingerprint(torch.clone)
    assert "other pixels each time" in capsys.readouterr().err


def test_a_fingerprint_reads_few_items_of_many():
    huge = type("Huge", (Transformed,), {"__len__": lambda self: 10**9})(torch.clone)
    TorchDataset(huge).fingerprint()
    assert huge.reads < 400


def test_items_can_be_dicts(capsys):
    items = [
        {"index": row, "image": image, "mask": image > 0.5, "name": "a", "label": row % 3, "factors": [row, 0.5]}
        for row, image in enumerate(IMAGES)
    ]
    dataset, rows = TorchDataset(items), np.array([4, 2])
    assert dataset.factor_names == ["label", "factors_0", "factors_1"]
    assert dataset.factors(rows).tolist() == [[1, 4, 0.5], [2, 2, 0.5]]
    assert torch.equal(dataset.images(rows, np.random.default_rng(0), torch.device("cpu")), IMAGES[rows])
    assert "index, mask, name" in capsys.readouterr().err
    assert TorchDataset(items, ["index", "label"]).factors(rows).tolist() == [[4, 1], [2, 2]]
    assert TorchDataset(items, ["a", "b", "c"]).factor_names == ["a", "b", "c"]
    with pytest.raises(DisentError, match="needs the key 'image', but item 0 has: photo"):
        TorchDataset([{"photo": IMAGES[0]}])
    with pytest.raises(DisentError, match="item 1 lacks the key 'label'"):
        TorchDataset([items[0], {"image": IMAGES[1]}])


def test_one_class_is_no_factor_but_a_rare_second_one_is():
    assert not TorchDataset(TensorDataset(IMAGES, 0 * LABELS)).factor_names
    assert TorchDataset(TensorDataset(IMAGES, torch.arange(200) == 77)).factor_names == ["f0"]


def test_every_item_is_an_example():
    assert sorted(TorchDataset(list(IMAGES)).examples(200)) == list(range(200))

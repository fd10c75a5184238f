"""Standing in for interventions by regrouping a pool of rows by one factor's value."""

from collections.abc import Iterator

import numpy as np

from disent.metrics.base import Undefined
from disent.metrics.caveats import ONE_FACTOR, binned_note, require_varied, scale_note
from disent.metrics.sample import Sample

BATCH = 64  # rows, or pairs of rows, behind one vote
VOTES = (10_000, 5_000)  # to train on, and to test on
DEPENDENT = 0.01  # nats; two factors that share less hardly move a vote
MIN_ROWS = 3 * BATCH
SETTINGS = {"batch": BATCH, "train_votes": VOTES[0], "test_votes": VOTES[1], "sampling": "regrouped rows"}


class RowsByClass:
    """Some rows, sorted by class. A row alone in its class can be compared with nothing, and is left out."""

    def __init__(self, sample: Sample, factor: int, rows: np.ndarray) -> None:
        labels = sample.labels[:, factor]
        rows = rows[labels[rows] >= 0]
        rows = rows[np.bincount(labels[rows])[labels[rows]] > 1]
        if not len(rows):
            raise Undefined(f"too few rows share a value of {sample.factor_names[factor]}")
        # Classes are ordered by their first row, so that their names do not change the draws.
        _, first, inverse = np.unique(labels[rows], return_index=True, return_inverse=True)
        self.rows = rows[np.argsort(first[inverse], kind="stable")].astype(np.uint32)
        self.sizes = np.bincount(inverse)[np.argsort(first)]
        self.starts = np.cumsum(self.sizes) - self.sizes

    def pairs(self, votes: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Two (BATCH, votes) arrays of rows: each pair is two different rows of one class."""
        first = rng.integers(len(self.rows), size=(BATCH, votes))
        start, size = np.repeat(self.starts, self.sizes)[first], np.repeat(self.sizes, self.sizes)[first]
        second = start + (rng.random(first.shape) * (size - 1)).astype(np.intp)
        return self.rows[first], self.rows[second + (second >= first)]

    def batches(self, votes: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """For each class, (its votes, BATCH) rows without repeats in a vote; all its rows if it has fewer."""
        shares = rng.multinomial(votes, self.sizes / self.sizes.sum())
        for rows, count in zip(np.split(self.rows, self.starts[1:]), shares, strict=True):
            batch = min(BATCH, len(rows))
            each = len(rows) // batch  # votes that one shuffle gives
            shuffles = rng.permuted(np.tile(rows, (-(-count // each), 1)), axis=1)
            yield shuffles[:, : each * batch].reshape(-1, batch)[:count]


def draw_pairs(sample: Sample) -> list[list[tuple[np.ndarray, np.ndarray]]]:
    """For the training and the test rows, and for each factor: its votes' pairs."""
    return [[classes.pairs(votes, rng) for classes, votes, rng in _draws(sample, part)] for part in (0, 1)]


def draw_batches(sample: Sample) -> list[list[list[np.ndarray]]]:
    """For the training and the test rows, and for each factor: its votes' batches."""
    return [[list(classes.batches(votes, rng)) for classes, votes, rng in _draws(sample, part)] for part in (0, 1)]


def _draws(sample: Sample, part: int) -> Iterator[tuple[RowsByClass, int, np.random.Generator]]:
    """For each factor: the training (0) or test (1) rows by class, its share of the votes, and a generator."""
    d = len(sample.factor_names)
    if d < 2:
        raise Undefined(ONE_FACTOR)
    if sample.held_out:  # a factor with one value there would look fixed in every vote
        require_varied(sample, np.where(sample.known, sample.labels, np.nan))
    for factor in range(d):
        # The same stream for every factor, so that the order of the columns does not change the draws.
        rng = np.random.default_rng([sample.seed, part])
        yield RowsByClass(sample, factor, (sample.train, sample.test)[part]), -(-VOTES[part] // d), rng


def vote_notes(sample: Sample) -> list[str]:
    from disent.metrics.solvers.dependence import MAX_FACTORS, shared_information

    notes = binned_note(sample) + scale_note(sample)
    sizes = [np.bincount(column[column >= 0]) for column in sample.labels[sample.test].T]
    small = np.array([size[size < BATCH].sum() > size.sum() / 2 for size in sizes])
    if small.any():
        notes.append(
            f"Most classes of {sample.names(small)} have under {BATCH} test rows, so beta_vae and factor_vae rest on "
            "fewer rows than their protocols ask for."
        )
    if len(sizes) <= MAX_FACTORS and (shared := sample.cached(shared_information)).max() > DEPENDENT:
        pair = " and ".join(sample.factor_names[j] for j in np.unravel_index(shared.argmax(), shared.shape))
        notes.append(
            f"Factors {pair} are dependent: beta_vae and factor_vae regroup rows, which conditions on a factor "
            "rather than intervening on it."
        )
    return notes

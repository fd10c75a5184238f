import numpy as np
import pytest

from disent import DisentError
from disent.plots.matrices import heat_map


def test_the_largest_cell_is_drawn_in_its_own_row_and_column():
    matrix = np.zeros((6, 4))
    matrix[5, 0], matrix[0, 0] = 1, np.nan
    pixels = np.asarray(heat_map(matrix, list("abcdef"), ["$x_{$", "y", "z", "w"], "$title_{$"))
    rows, columns = np.nonzero((pixels == (8, 48, 107)).all(axis=-1))  # the darkest blue
    assert np.median(rows) > 0.6 * pixels.shape[0] and np.median(columns) < 0.3 * pixels.shape[1]


def test_many_codes_keep_the_picture_small():
    assert max(heat_map(np.ones((2000, 2)), [f"z{i}" for i in range(2000)], ["a", "b"], "wide").size) < 2000


def test_a_transposed_matrix_is_refused():
    with pytest.raises(DisentError, match="shape"):
        heat_map(np.ones((2, 3)), list("abc"), list("xy"), "t")

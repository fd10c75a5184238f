"""Solving for a model's latent axes, and merging the pairs of latents that lie on a curve."""

from disent.models.aligning.alignable import Alignable
from disent.models.aligning.alignment import Alignment
from disent.models.aligning.axes import Axes
from disent.models.aligning.curves import find_curves
from disent.models.aligning.merge import Merge
from disent.models.aligning.rotation import Turn, best_rotation
from disent.models.aligning.wrapper import Aligned

__all__ = ["Alignable", "Aligned", "Alignment", "Axes", "Merge", "Turn", "best_rotation", "find_curves"]

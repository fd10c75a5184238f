"""The pose model: an image is one object, of one of a few kinds, moved, resized and turned.

`locator` finds the object, `matcher` fits `templates` to it, and `posterior` turns the fit into a distribution.
"""

from disent.models.pose.model import PoseVAE
from disent.models.pose.network import Pose

__all__ = ["Pose", "PoseVAE"]

"""Encoders and decoders, one pair a file."""

from disent.models.networks.base import Network
from disent.models.networks.gated import Gated
from disent.models.networks.locatello import Locatello
from disent.models.networks.palette import Palette
from disent.models.networks.small import Small

__all__ = ["Gated", "Locatello", "Network", "Palette", "Small"]

"""dSprites and its variants, drawn rather than downloaded."""

from disent.data.sprites.dataset import DSprites, Sprites

__all__ = ["DSprites", "Sprites"]

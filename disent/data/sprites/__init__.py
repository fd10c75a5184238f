"""dSprites and its variants, drawn rather than downloaded."""

"""A look-alike of 3D Shapes, drawn rather than downloaded."""

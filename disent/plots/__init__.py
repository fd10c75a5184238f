"""Pictures, from plain arrays."""

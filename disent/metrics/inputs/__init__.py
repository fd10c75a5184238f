"""From what a user passes to a validated sample."""

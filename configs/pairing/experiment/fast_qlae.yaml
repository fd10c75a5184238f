# @package _global_
model:
  warmup: 1  # it has no KL to switch latents off, and under a small weight its outputs run away from its values

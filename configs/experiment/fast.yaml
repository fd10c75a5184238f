# @package _global_
# The published loss in about a minute of one core, for any model. The schedules stretch with `steps`.
defaults:
  - override /network: gated
  - override /optimizer: soap

steps: 3000
lr: {schedule: linear, start: 1.2e-2, end: 1.0e-4, after: 0.3}

model:  # a regularizer at full weight from the start switches latents off before they find a use
  warmup: {schedule: geometric, start: 0.002, end: 1, until: 0.3}

trainer:
  gradient_clip_val: 500
  threads: 1  # its operations are too small to share

# @package _global_
# The published loss in minutes on one core, for any model. The schedules stretch with `steps`.
defaults:
  - override /network: gated
  - override /optimizer: soap

steps: 4000
lr: {schedule: linear, start: 8.0e-3, end: 1.0e-4, after: 0.4}

model:  # a regularizer at full weight from the start switches latents off before they find a use
  warmup: {schedule: geometric, start: 0.004, end: 1, until: 0.45}

trainer:
  gradient_clip_val: 500
  threads: 1  # its operations are too small to share

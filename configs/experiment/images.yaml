# @package _global_
# Scenes and real images, with nothing to tune. The schedules stretch with `steps`.
defaults:
  - override /network: palette
  - override /optimizer: soap
  - override /pairing/images: ${data}

steps: 1500
batch_size: 48
lr: {schedule: linear, start: 1.0e-2, end: 1.0e-4, after: 0.4}

model:
  likelihood: relative
  align: true
  warmup: {schedule: geometric, start: 0.004, end: 1, until: 0.45}

optimizer:
  max_side: 192

trainer:
  gradient_clip_val: 1000
  threads: 1  # its operations are too small to share

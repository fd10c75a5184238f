# @package _global_
# Scenes and real images, with nothing to tune. The schedules stretch with `steps`.
defaults:
  - override /network: palette
  - override /optimizer: soap
  - override /pairing/images: ${data}

steps: 2400
batch_size: 48
lr: {schedule: linear, start: 1.4e-2, end: 1.0e-4, after: 0.4}

model:
  likelihood: relative
  align: true
  warmup: {schedule: geometric, start: 0.1, end: 1, until: 0.3}

trainer:
  gradient_clip_val: 1000
  threads: 1  # its operations are too small to share

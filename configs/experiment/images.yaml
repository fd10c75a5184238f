# @package _global_
# Scenes and real images, with nothing to tune. The schedules stretch with `steps`.
defaults:
  - override /network: palette
  - override /optimizer: soap

recipe: images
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

when:
  optimizer=soap:
    optimizer: {betas: [0.9, 0.99], basis_every: 20, max_side: 192, weight_decay: 0.0}
  data=file,folder:
    data: {test_share: 0.1}  # kept from training, to show whether the others were only memorised
    optimizer: {weight_decay: 0.1}  # against that memorising

untuned:  # for another network or optimiser, unless the recipe was asked for by name
  steps: 6000
  lr: {start: 2.0e-3}

# @package _global_
# The published loss in a minute and a half of one core, for any model. The schedules stretch with `steps`.
defaults:
  - override /network: gated
  - override /optimizer: soap

recipe: fast
steps: 1600
batch_size: 192  # SOAP's own work is the same for any batch, so few large ones are cheapest
lr: {schedule: linear, start: 1.5e-2, end: 1.0e-4, after: 0.35}

model:  # a regularizer at full weight from the start switches latents off before they find a use
  warmup: {schedule: geometric, start: 0.004, end: 1, until: 0.35}

trainer:
  gradient_clip_val: 500
  threads: 1  # its operations are too small to share

when:
  optimizer=soap:
    optimizer: {betas: [0.9, 0.95], covariance_beta: 0.99, warmup_steps: 20}

untuned:  # for another network or optimiser, unless the recipe was asked for by name
  steps: 6000
  batch_size: 64
  lr: {start: 4.0e-3}

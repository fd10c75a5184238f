# @package _global_
optimizer:
  betas: [0.9, 0.99]
  basis_every: 20
  max_side: 192
  weight_decay: 0.0

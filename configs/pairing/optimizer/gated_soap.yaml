# @package _global_
optimizer:
  betas: [0.9, 0.95]
  covariance_beta: 0.99
  warmup_steps: 20

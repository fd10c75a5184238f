# @package _global_
defaults:
  - override /model: falling_beta

steps: 10000
val_every: 2000

# @package _global_
# The other quick experiments start from this one, so that they differ from it in the objective alone.
defaults:
  - override /model: falling_beta
  - override /network: broadcast

steps: 8000
lr: {schedule: geometric, start: 2.0e-3, end: 2.0e-4, after: 0.7}

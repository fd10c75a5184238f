# @package _global_
defaults:
  - quickstart
  - override /model: falling_gamma

steps: 12000

# @package _global_
# The protocol of Locatello et al., 2019, for any model. It takes hours on a CPU.
defaults:
  - override /network: locatello

recipe: paper
steps: 300000
batch_size: 64
lr: 1.0e-4
log_every: 200

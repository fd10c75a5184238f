# @package _global_
defaults:
  - override /model: beta_vae

val_every: 2000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.beta: 1,4,16,64
      seed: 0,1,2

# @package _global_
defaults:
  - quickstart
  - override /model: beta_vae

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.beta: 1,4,16,64
      seed: 0,1,2

# @package _global_
defaults:
  - fast
  - override /model: beta_vae

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.beta: 1,4,8,16
      seed: 5,6,7,8,9  # the recipe was chosen on 0 to 4

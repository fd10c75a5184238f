# @package _global_
defaults:
  - quickstart

val_every: 4000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: vae,beta_vae,factor_vae
      seed: 0,1,2

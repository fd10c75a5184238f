# @package _global_
defaults:
  - quickstart

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: vae,beta_vae,factor_vae
      seed: 0,1,2

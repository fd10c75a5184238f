# @package _global_
val_every: 2000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: vae,beta_vae,factor_vae
      seed: 0,1,2

# @package _global_
# The 36 settings of Locatello et al., 2019, on the data's own recipe.
keep: model
val_every: 100000  # a study compares last steps, so the quick recipes validate only there

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: beta_vae,factor_vae,beta_tcvae,annealed_vae,dip_vae_i,dip_vae_ii
      beta_vae.beta: 1,2,4,6,8,16
      factor_vae.gamma: 10,20,30,40,50,100
      beta_tcvae.beta: 1,2,4,6,8,10
      annealed_vae.capacity.end: 5,10,25,50,75,100
      dip_vae_i.weight: 1,2,5,10,20,50
      dip_vae_ii.weight: 1,2,5,10,20,50
      seed: 0,1,2

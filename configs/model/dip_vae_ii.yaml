name: dip_vae_ii
_target_: disent.models.DIPVAEII
likelihood: bernoulli  # or gaussian
weight: 10

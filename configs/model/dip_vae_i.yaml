name: dip_vae_i
_target_: disent.models.DIPVAEI
likelihood: bernoulli  # or gaussian
weight: 10

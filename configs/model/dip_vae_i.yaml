name: dip_vae_i
_target_: disent.models.DIPVAEI
likelihood: bernoulli  # gaussian or relative
weight: 10
align: false  # true solves for the latent axes

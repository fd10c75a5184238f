name: dip_vae_ii
_target_: disent.models.DIPVAEII
likelihood: bernoulli  # gaussian or relative
weight: 10
align: false  # true solves for the latent axes

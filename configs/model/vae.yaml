name: vae
_target_: disent.models.VAE
likelihood: bernoulli  # gaussian or relative
align: false  # true solves for the latent axes

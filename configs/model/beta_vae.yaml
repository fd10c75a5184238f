name: beta_vae
_target_: disent.models.BetaVAE
likelihood: bernoulli  # gaussian or relative
beta: 4
align: false  # true solves for the latent axes

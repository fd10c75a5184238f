name: beta_tcvae
_target_: disent.models.BetaTCVAE
likelihood: bernoulli  # gaussian or relative
beta: 6
align: false  # true solves for the latent axes

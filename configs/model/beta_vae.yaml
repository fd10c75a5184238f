name: beta_vae
_target_: disent.models.BetaVAE
likelihood: bernoulli  # or gaussian
beta: 4

name: beta_tcvae
_target_: disent.models.BetaTCVAE
likelihood: bernoulli  # or gaussian
beta: 6

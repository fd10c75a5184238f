name: falling_beta
_target_: disent.models.BetaVAE
likelihood: bernoulli  # or gaussian
beta: {schedule: linear, start: 100, end: 4, until: 0.7}

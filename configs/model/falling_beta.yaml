# The quickstart's objective. A high β lets the factors in one at a time, and its fall then sharpens them.
name: falling_beta
_target_: disent.models.BoxVAE
likelihood: bernoulli  # gaussian or relative
beta: {schedule: geometric, start: 100, end: 1, after: 0.05, until: 0.6}
align: false  # true solves for the latent axes

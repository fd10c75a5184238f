name: box_vae
_target_: disent.models.BoxVAE
likelihood: bernoulli  # gaussian or relative
beta: 4
align: false  # true solves for the latent axes

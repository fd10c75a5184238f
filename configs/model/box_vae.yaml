name: box_vae
_target_: disent.models.BoxVAE
likelihood: bernoulli  # or gaussian
beta: 4

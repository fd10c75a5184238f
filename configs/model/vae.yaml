name: vae
_target_: disent.models.VAE
likelihood: bernoulli  # or gaussian

name: factor_vae
_target_: disent.models.FactorVAE
likelihood: bernoulli  # gaussian or relative
gamma: 35
# Sized for the small network. With network=locatello, pairing/ puts the published one in its place.
discriminator_width: 256
discriminator_layers: 3
discriminator_lr: 1.0e-3
align: false  # true solves for the latent axes

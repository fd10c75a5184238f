name: factor_vae
_target_: disent.models.FactorVAE
likelihood: bernoulli  # gaussian or relative
gamma: 35
discriminator_width: 256
discriminator_layers: 3
discriminator_lr: 1.0e-3
align: false  # true solves for the latent axes

when:
  network=gated,palette:  # small, and with momentum near the encoder's: on SOAP it then keeps up with the encoder
    model: {discriminator_width: 96, discriminator_lr: 3.0e-3, discriminator_betas: [0.9, 0.99]}
  network=locatello:  # as published
    model: {discriminator_width: 1000, discriminator_layers: 6, discriminator_lr: 1.0e-4}
  recipe=paper:
    model: {discriminator_init: glorot}

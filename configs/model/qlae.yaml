name: qlae
_target_: disent.models.QLAE
likelihood: bernoulli  # gaussian or relative
values: 10  # of each latent
weight: 0.01  # as published
weight_decay: 0.1  # as in AdamW, with any optimiser
align: false  # only Gaussian latents can be

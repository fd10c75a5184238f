name: qlae
_target_: disent.models.QLAE
likelihood: bernoulli  # gaussian or relative
values: 10  # of each latent
weight: 0.01  # as published
weight_decay: 0.1  # as in AdamW, with any optimiser
align: false  # only Gaussian latents can be

when:
  recipe=fast:  # it has no KL to switch latents off, and under a small weight its outputs run away from its values
    model: {warmup: 1}
  recipe=images:
    model: {align: false}

name: factorized_support
_target_: disent.models.FactorizedSupport
likelihood: bernoulli  # gaussian or relative
beta: 4
gamma: 1
latent_pairs: 25  # drawn at each step
align: false  # true solves for the latent axes

when:
  recipe=fast:  # its cost grows with the cube of the batch
    steps: 3200
    batch_size: 64

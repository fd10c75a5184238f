name: annealed_vae
_target_: disent.models.AnnealedVAE
likelihood: bernoulli  # gaussian or relative
gamma: 1000
# The published run raises it over 100,000 of its 300,000 steps.
capacity: {schedule: linear, start: 0, end: 25, until: 0.3333333333333333}
align: false  # true solves for the latent axes

when:
  # The KL's gradient changes sign whenever a batch crosses the capacity. At 1000 that noise drowns the reconstruction's,
  # and a short run cannot average it out. 100 still holds the KL to the capacity.
  recipe=fast,images:
    model: {gamma: 100}

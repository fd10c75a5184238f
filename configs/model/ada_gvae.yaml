name: ada_gvae
_target_: disent.models.AdaGVAE
likelihood: bernoulli  # gaussian or relative
beta: 4
changed: null  # factors that differ in a pair, or [least, most]; by default 1, unless the data has groups
average: gvae  # or ml_vae, which weights by precision
symmetric: true  # false measures the KL one way only, as disentanglement_lib does
align: false  # true solves for the latent axes

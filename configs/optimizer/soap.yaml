name: soap
_target_: disent.optimizers.SOAP
betas: [0.95, 0.99]
covariance_beta: 0.97
basis_every: 10
max_side: 300  # a longer side of a weight matrix is not rotated
warmup_steps: 50
eps: 1.0e-8

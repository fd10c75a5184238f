format: 2
seed: 0
steps: 12
batch_size: 8
lr:
  schedule: linear
  start: 0.008
  end: 0.0001
  after: 0.4
  steps: 12
val_every: 4000
checkpoint_every: 1000
log_every: 50
metrics:
- mig
- r2
scoring:
  train_rows: 200
  test_rows: 100
  seed: 0
  distribution: training
  exclude: []
  audit: true
  batch_size: 128
trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: 32-true
  compile: false
  threads: 1
  gradient_clip_val: 500
run_dir: fast
sweep_dir: null
resume: null
data:
  name: sprites
  _target_: disent.data.Sprites
  size: 32
  style: plain
  counts:
    shape: 3
    scale: 6
    orientation: 40
    x: 32
    y: 32
  fixed:
    shape: null
    scale: null
    orientation: null
    x: null
    y: null
  correlate: []
  hold_out: []
network:
  name: gated
  _target_: disent.models.Gated
  latents: 3
  width: 4
model:
  name: beta_vae
  _target_: disent.models.BetaVAE
  likelihood: bernoulli
  beta: 4
  warmup:
    schedule: geometric
    start: 0.004
    end: 1
    until: 0.45
    steps: 12
optimizer:
  name: soap
  _target_: disent.optimizers.SOAP
  betas:
  - 0.95
  - 0.99
  covariance_beta: 0.97
  basis_every: 10
  max_side: 40
  warmup_steps: 4
  eps: 1.0e-08
logger: {}
callbacks: {}
chdir: false

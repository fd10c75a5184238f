format: 3
seed: 0
steps: 12
batch_size: 8
lr: 0.001
val_every: 12
checkpoint_every: 1000
log_every: 50
metrics:
- beta_vae
- factor_vae
- mig
- dci
- mcc
- r2
- purity_coverage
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
run_dir: bare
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
  renderer_version: 1
  correlate: []
  hold_out: []
network:
  name: small
  _target_: disent.models.Small
  latents: 3
model:
  name: beta_vae
  _target_: disent.models.BetaVAE
  likelihood: bernoulli
  beta: 4
  align: false
optimizer:
  name: adam
  _target_: torch.optim.Adam
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-08
  weight_decay: 0
logger: {}
callbacks: {}
slow_every: null
chdir: false
...

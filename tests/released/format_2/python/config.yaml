format: 2
seed: 0
steps: 12
batch_size: 8
lr: 0.001
val_every: 1000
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
  audit: false
  batch_size: 128
trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: 32-true
  compile: false
  threads: 1
run_dir: python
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
  beta: 2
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
chdir: false

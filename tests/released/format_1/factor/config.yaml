format: 1
seed: 0
steps: 6
batch_size: 8
lr:
  schedule: geometric
  start: 0.002
  end: 0.0002
  steps: 12
val_every: 1000
checkpoint_every: 1000
log_every: 2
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
trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: 32-true
  compile: false
  threads: 1
run_dir: factor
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
  name: broadcast
  _target_: disent.models.Broadcast
  latents: 2
model:
  name: factor_vae
  _target_: disent.models.FactorVAE
  likelihood: bernoulli
  gamma:
    schedule: linear
    start: 1
    end: 20
    steps: 12
  discriminator_width: 8
  discriminator_layers: 3
  discriminator_lr: 0.001

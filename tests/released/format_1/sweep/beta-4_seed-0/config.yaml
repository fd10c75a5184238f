format: 1
seed: 0
steps: 6
batch_size: 8
lr: 0.001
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
run_dir: sweep/beta-4_seed-0
sweep_dir: sweep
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
  name: tiny
  _target_: tiny_network.Tiny
  latents: 2
model:
  name: beta_vae
  _target_: disent.models.BetaVAE
  likelihood: bernoulli
  beta: 4

format: 3
seed: 0
steps: 250
batch_size: 24
lr:
  schedule: linear
  start: 0.014
  end: 0.0001
  after: 0.4
  steps: 250
val_every: 250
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
  gradient_clip_val: 1000
run_dir: rings
sweep_dir: null
resume: null
data:
  name: folder
  _target_: disent.data.ImageFolder
  path: /tmp/project/swatches
  factors_path: /tmp/project/swatches.csv
  file_column: null
  folder_factors: null
  factor_columns: null
  group_column: null
  kinds:
    hue: periodic
  header: null
  decimal: null
  size: 16
  fit: stretch
  pixel_range: null
  alpha: true
  background: 0.0
  axes: null
  cache_dir: null
  correlate: []
  hold_out: []
  test_share: 0.1
  fingerprint: dd678b5f7919
network:
  name: palette
  _target_: disent.models.Palette
  latents: 3
  colours: 2
  width: 4
model:
  name: beta_vae
  _target_: disent.models.BetaVAE
  likelihood: relative
  beta: 1
  align: true
  warmup:
    schedule: geometric
    start: 0.1
    end: 1
    until: 0.3
    steps: 250
optimizer:
  name: soap
  _target_: disent.optimizers.SOAP
  betas:
  - 0.9
  - 0.99
  covariance_beta: 0.97
  basis_every: 20
  max_side: 16
  warmup_steps: 50
  eps: 1.0e-08
  weight_decay: 0.1
logger: {}
callbacks: {}
slow_every: null
chdir: false
...

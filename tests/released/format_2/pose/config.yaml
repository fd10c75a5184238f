format: 2
seed: 0
steps: 12
batch_size: 8
lr:
  schedule: geometric
  start: 0.001
  end: 0.0001
  after: 0.5
  steps: 12
val_every: 400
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
run_dir: pose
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
  name: pose
  _target_: disent.models.Pose
  kinds: 2
  content: 0
  tint: null
  backdrop: false
  position: true
  scale: true
  angle: true
  reach: 2.4
model:
  name: pose_vae
  _target_: disent.models.PoseVAE
  likelihood: bernoulli
  beta: 1
  warmup:
    schedule: geometric
    start: 10
    end: 1
    until: 0.7
    steps: 12
  merge:
    schedule: linear
    start: 0
    end: 8
    after: 0.3
    until: 0.4
    steps: 12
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

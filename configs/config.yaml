defaults:
  - _self_
  - data: dsprites
  - network: small  # a recipe brings its own, with the optimiser, steps, batch_size and lr
  - model: beta_vae
  - optimizer: adam
  - logger: null  # csv, mlflow or wandb, beside TensorBoard
  - callbacks: null
  - experiment: null  # by default the `recipe` that the model or the data names, or else images
  - override hydra/launcher: local
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 0
steps: 10000  # batches, for every model
batch_size: 64  # on each device
lr: 1.0e-3  # a number or a schedule

val_every: null  # by default 1,000, or what gives the run 8 to 30 validations
slow_every: null  # the slow scores: by default at every validation if you set val_every, or else every 4,000 steps
checkpoint_every: 1000  # and at every validation
log_every: 50
keep: all  # or model: a finished run drops its optimiser's state, and cannot be extended

metrics: [beta_vae, factor_vae, mig, dci, mcc, r2]
scoring:
  train_rows: 10000
  test_rows: 5000
  seed: 0  # apart from the run's, so that all runs are scored on the same images
  distribution: training  # independent, or held_out
  exclude: []  # factors to leave out
  audit: true  # once, at the end
  batch_size: 128  # images encoded at once

trainer:  # and any other argument of Lightning's Trainer that can work in a run
  accelerator: auto  # cpu, gpu, cuda or mps
  devices: 1
  num_nodes: 1
  precision: 32-true  # bf16-mixed, bf16-true, 16-mixed or 64-true
  compile: false
  replay: true  # steps as CUDA graphs, where that is safe
  threads: auto

logger: {}
callbacks: {}

run_dir: null  # by default a new folder in runs/
sweep_dir: null
resume: null

hydra:  # disent makes the folders itself
  output_subdir: null
  run:
    dir: ''  # run_dir comes first
  sweep:
    dir: ''  # and sweep_dir
    subdir: .  # named after the settings that differ

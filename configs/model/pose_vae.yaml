defaults:
  - override /network@_global_.network: pose

name: pose_vae
recipe: pose
_target_: disent.models.PoseVAE
likelihood: bernoulli  # or gaussian
beta: 1
warmup: {schedule: geometric, start: 10, end: 1, until: 0.7}  # multiplies beta
merge: {schedule: linear, start: 0, end: 8, after: 0.3, until: 0.4}  # higher keeps fewer kinds
sharpen: {schedule: linear, start: 0, end: 1, after: 0.1, until: 0.2}  # at 1, a faint object counts as a clear one
align: false  # it cannot be: its latents are not all Gaussian

# @package _global_
# One rigid object on a plain background: its kind, position, size and angle.
defaults:
  - override /model: pose_vae
  - override /network: pose

recipe: pose
steps: 800
batch_size: 32
lr: {schedule: geometric, start: 1.0e-3, end: 1.0e-4, after: 0.5}

trainer:
  threads: 1  # its operations are too small to share

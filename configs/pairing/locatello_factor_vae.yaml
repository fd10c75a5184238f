# @package _global_
model:
  discriminator_width: 1000
  discriminator_layers: 6
  discriminator_lr: 1.0e-4

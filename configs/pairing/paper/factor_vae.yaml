# @package _global_
model:
  discriminator_init: glorot  # with zero biases

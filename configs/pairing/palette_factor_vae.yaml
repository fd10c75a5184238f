# @package _global_
# Small, and with momentum near the encoder's: on SOAP it then keeps up with the encoder.
model:
  discriminator_width: 96
  discriminator_lr: 3.0e-3
  discriminator_betas: [0.9, 0.99]

# @package _global_
# With momentum as high as the encoder's, the discriminator keeps up with it on SOAP.
model:
  discriminator_width: 96
  discriminator_lr: 3.0e-3
  discriminator_betas: [0.9, 0.99]

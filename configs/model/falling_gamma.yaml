defaults:
  - factor_vae
  - _self_

name: falling_gamma
gamma: {schedule: geometric, start: 100, end: 50, until: 0.7}
discriminator_width: 128
discriminator_lr: 2.0e-3

# @package _global_
data:
  test_share: 0.1  # kept from training, to show whether the others were only memorised

optimizer:
  weight_decay: 0.1  # against that memorising

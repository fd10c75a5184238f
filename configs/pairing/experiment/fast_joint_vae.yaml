# @package _global_
# Its steep price on the capacity needs more and gentler steps.
steps: 4000
batch_size: 64
lr: {start: 8.0e-3}

# @package _global_
steps: 3200
batch_size: 64  # its cost grows with the cube of this

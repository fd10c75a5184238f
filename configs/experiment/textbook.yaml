# @package _global_
# The β-VAE as it is taught: a small convolutional network and Adam at a constant rate, as config.yaml has them.
recipe: textbook

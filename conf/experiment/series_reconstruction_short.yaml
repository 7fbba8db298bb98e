# @package _global_
# Which regularizer rebuilds series best on a dense network?
# The same, in a sixth of the steps.
#
# series_reconstruction, with a sixth of the steps and half the batch.
defaults:
  - series_reconstruction

data: {batch_size: 16}
trainer: {max_steps: 1000}

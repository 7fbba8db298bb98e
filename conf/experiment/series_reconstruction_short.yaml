# @package _global_
# series_reconstruction, with a sixth of the steps and half the batch.
defaults:
  - series_reconstruction

data: {batch_size: 16}
trainer: {max_steps: 1000}

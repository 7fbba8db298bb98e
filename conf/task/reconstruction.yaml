# @package _global_
# Train an autoencoder, and score its mean squared error on test rows.
task: reconstruction
robustness: false   # also score the test rows after noise, masking, shifts and warps

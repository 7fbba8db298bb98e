# @package _global_
# Train an autoencoder, and score its mean squared error on test rows.
task: reconstruction

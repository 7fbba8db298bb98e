# @package _global_
# Which regularizer for which job?
# MNIST: few labels, and corrupted images.
#
# Every method has the same small network and four settings. Nothing here was tuned on these runs.
defaults:
  - override /task: classification
  - override /data: mnist
  - override /preset: strong

robustness: true
refit: false
group_twins: false
net: {latent: 64}
data: {train_size: 5000, batch_size: 32}
pretrain: {max_steps: 1000}
trainer: {max_steps: 600}

blocks:
  - - model=svm,mlp,ae,dae,ddae_com,ddae_sep,lie1,lie2,orbit
    - data.labels=1,10,100
    - seed=range(4)

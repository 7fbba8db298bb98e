# @package _global_
# Do we reproduce the published MNIST errors of AE, DAE and CAE?
# DAE alone, with five times the pre-training.
#
# The best method and setting on the validation rows of rifai_mnist_cpu, with five times its pre-training.
defaults:
  - override /task: classification

patience: null
net: {latent: 1000}
pretrain: {epochs: 200, lr: 0.005}
optimizer: {name: sgd, lr: 0.3, schedule: cosine}
trainer: {max_epochs: 20}

blocks:
  - [model=dae, model.noise=0.6, data=mnist]

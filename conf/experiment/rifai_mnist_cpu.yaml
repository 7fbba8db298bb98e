# @package _global_
# Do we reproduce the published MNIST errors of AE, DAE and CAE?
# Three methods and two seeds.
#
# rifai_mnist, reduced to three methods with two settings each, two seeds and 40 + 20 epochs.
defaults:
  - override /task: classification

patience: null
net: {latent: 1000}
pretrain: {epochs: 40, lr: 0.005}
optimizer: {name: sgd, lr: 0.3, schedule: cosine}
trainer: {max_epochs: 20}

blocks:
  - [model=ae, "pretrain.lr=0.001,0.005", data=mnist, "seed=0,1"]
  - [model=dae, "model.noise=0.6,0.9", data=mnist, "seed=0,1"]
  - [model=cae, "model.lam=0.15,0.4", data=mnist, "seed=0,1"]

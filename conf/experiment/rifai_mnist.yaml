# @package _global_
# Do we reproduce the published MNIST errors of AE, DAE and CAE?
# The paper's table.
#
# Rifai et al. (ICML 2011), Table 1: one tied sigmoid layer of 1000 units on MNIST, then fine-tuning.
defaults:
  - override /task: classification

patience: null
net: {latent: 1000}
pretrain: {epochs: 100}
optimizer: {name: sgd, schedule: cosine}
trainer: {max_epochs: 50}

blocks:
  - - model=mlp,ae,ae_wd,dae,cae
    - data=mnist
    - search=full
    - model.corruption=gaussian,masking
    - pretrain.lr=0.001,0.003,0.01
    - optimizer.lr=0.1,0.3
    - seed=range(5)

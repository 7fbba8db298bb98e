# @package _global_
wandb:
  mode: disabled
net:
  encoder: [8]
trainer:
  max_epochs: 2
blocks:
  - ["model=pca,dae", data=orbit, net.latent=2, "model.noise=0.1,0.2"]
  - [model=cae, data=ucr, data.name=GunPoint, net.latent=3, "seed=0,1"]
  - [model=pca, data=orbit, net.latent=2]

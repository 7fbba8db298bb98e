# @package _global_
# Does double denoising gain from depth, width or longer training?
# On a regenerated bg-img-rot, reduced for a CPU.
#
# ddae_sensitivity, reduced to 4000 training rows of the regenerated set, narrow layers and two seeds.
defaults:
  - override /task: classification
  - override /data: mnist

data: {name: bg-img-rot, generated: true, train_size: 4000, test_size: 10000}
patience: null
pretrain: {epochs: 20, lr: 0.003}
optimizer: {lr: 0.003, schedule: cosine}
trainer: {max_epochs: 30}

blocks:
  - ["model=dae,ddae_com", &seeds seed=range(2), net.latent=64, "model.noise=0,0.1,0.3,0.6", "model.lam=0.1,1,10,100"]
  - - model=mlp,dae,ddae_com
    - *seeds
    - &noises model.noise=0.1,0.3
    - &lambdas model.lam=1,10
    - net.latent=32
    - net.encoder=[],[32],[32,32],[32,32,32]
  - ["model=mlp,dae,ddae_com", *seeds, *noises, *lambdas, net.latent=128, "net.encoder=[],[128],[128,128],[128,128,128]"]
  - ["model=dae,ddae_com", *seeds, *noises, *lambdas, net.latent=128, &epochs "pretrain.epochs=2,6,20,60"]
  - [model=cae, *seeds, "model.lam=0.1,1", net.latent=128, *epochs]

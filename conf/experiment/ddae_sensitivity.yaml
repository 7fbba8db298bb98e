# @package _global_
# Does double denoising gain from depth, width or longer training?
# On bg-img-rot, as in the paper.
#
# Yu et al.'s Fig. 5, on bg-img-rot: λ and the corruption level; depth and width; epochs of pre-training.
defaults:
  - override /task: classification

net: {latent: 1000}
pretrain: {epochs: 50, lr: 0.003}
optimizer: {lr: 0.003}

blocks:
  - - model=dae,ddae_com,ddae_sep
    - data=mnist
    - &set data.name=bg-img-rot
    - &seeds seed=range(5)
    - search=full
    - net.latent=750
  - ["model=dae,ddae_com", data=mnist, *set, *seeds, search=quick, net.latent=200, "net.encoder=[],[200],[200,200],[200,200,200]"]
  - ["model=dae,ddae_com", data=mnist, *set, *seeds, search=quick, net.latent=500, "net.encoder=[],[500],[500,500],[500,500,500]"]
  - ["model=dae,ddae_com", data=mnist, *set, *seeds, search=quick, "net.encoder=[],[1000],[1000,1000],[1000,1000,1000]"]
  - ["model=dae,cae,ddae_com", data=mnist, *set, *seeds, search=quick, "pretrain.epochs=2,5,10,20,50,100"]

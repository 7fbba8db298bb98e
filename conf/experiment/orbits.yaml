# @package _global_
# Do learned generators recover a known group?
# Thirty draws of a few points on three synthetic orbits.
#
# Data with a known answer: thirty draws of a few points on each orbit, with and without generators.
optimizer: {lr: 0.003, schedule: cosine}
trainer: {max_epochs: 800}
net: {encoder: [64, 64]}

blocks:
  - - model=pca,ae,dae,lie1,lie2
    - data=orbit
    - data.name=rotation,shift
    - net.latent=1
    - &noises model.noise=0.03,0.1,0.2,0.3,0.6
    - &lambdas model.lam=0.01,0.1,1,10,100
    - &generators model.generators=dense,low_rank,none
    - &forms model.scale_free=true,false
    - &draws seed=range(30)
  - - model=pca,ae,dae,lie1,lie2
    - data=orbit
    - data.name=torus
    - data.train_size=40
    - data.batch_size=30
    - net.latent=2
    - *noises
    - *lambdas
    - *generators
    - *forms
    - *draws

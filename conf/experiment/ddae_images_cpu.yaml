# @package _global_
# Does double denoising beat DAE and CAE?
# Eight image sets, reduced for a CPU.
#
# ddae_images, reduced to one layer and the quick grids: the original rect, refitted as published, and
# 3000 training rows of regenerated copies of the seven other Larochelle sets.
defaults:
  - override /task: classification

search: quick
patience: null
optimizer: {lr: 0.003, schedule: cosine}

blocks:
  - [model=svm, data=shapes, refit=true, search=full]
  - - model=mlp,dae,cae,ddae_com,ddae_sep
    - data=shapes
    - data.batch_size=50
    - refit=true
    - net.latent=500
    - pretrain.epochs=100
    - trainer.max_epochs=60
    - seed=0,1
  - - model=svm,mlp,dae,cae,ddae_com,ddae_sep
    - data=mnist
    - data.name=basic,rot,bg-rand,bg-img,bg-img-rot
    - data.generated=true
    - data.train_size=3000
    - data.test_size=10000
    - net.latent=200
    - pretrain.lr=0.003
    - trainer.max_epochs=40
  - - model=svm,mlp,dae,cae,ddae_com,ddae_sep
    - data=shapes
    - data.name=rect-img,convex
    - data.generated=true
    - data.train_size=3000
    - data.test_size=10000
    - net.latent=200
    - pretrain.lr=0.003
    - trainer.max_epochs=40

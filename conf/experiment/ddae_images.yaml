# @package _global_
# Does double denoising beat DAE and CAE?
# The paper's thirteen image sets, which need a GPU.
#
# Yu et al.'s thirteen image sets, with the depth and learning rates chosen on validation rows.
# The SVM holds its whole kernel, so it is left out where there are more than 20,000 training rows.
defaults:
  - override /task: classification

search: full
tune: [net.encoder]
net: {latent: 1000}
pretrain: {epochs: 50}

blocks:
  - - &networks model=mlp,ae,dae,cae,ksparse,ddae_com,ddae_sep
    - data=mnist
    - data.name=full,basic,rot,bg-rand,bg-img,bg-img-rot
    - &depths net.encoder=[],[1000],[1000,1000]
    - &rates optimizer.lr=0.001,0.003
    - &first pretrain.lr=0.001,0.005
    - &seeds seed=range(3)
  - [*networks, data=shapes, "data.name=rect,rect-img,convex", *depths, *rates, *first, *seeds]
  - [*networks, data=images, "data.name=cifar10-grey,norb,coil100,caltech101", *depths, *rates, *first, *seeds]
  - [model=svm, refit=true, data=mnist, "data.name=basic,rot,bg-rand,bg-img,bg-img-rot"]
  - [model=svm, refit=true, data=shapes, "data.name=rect,rect-img,convex"]
  - [model=svm, refit=true, data=images, "data.name=coil100,caltech101"]

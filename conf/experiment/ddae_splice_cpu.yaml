# @package _global_
# Does double denoising beat DAE and CAE?
# Splice sites, reduced for a CPU.
#
# ddae_splice, reduced to acceptor and donor, three seeds, one layer and the quick grids.
defaults:
  - override /task: classification

search: quick

blocks:
  - - model=majority,logistic,svm,mlp,dae,cae,ddae_com,ddae_sep
    - data=splice
    - data.name=acceptor,donor
    - data.encoding=one_hot,scalar
    - seed=range(3)

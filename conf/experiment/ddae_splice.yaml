# @package _global_
# Does double denoising beat DAE and CAE?
# Splice sites in DNA.
#
# Yu et al.'s two splice-site sets on their own split, in both encodings, and the UCI junctions in folds.
defaults:
  - override /task: classification

search: full
tune: [net.encoder]

blocks:
  - - &methods model=majority,logistic,svm,mlp,ae,dae,cae,ksparse,ddae_com,ddae_sep
    - data=splice
    - data.name=acceptor,donor
    - &encodings data.encoding=one_hot,scalar
    - &depths net.encoder=[],[100]
    - seed=range(10)
  - [*methods, data=splice, data.name=junction, *encodings, *depths, folds=10]

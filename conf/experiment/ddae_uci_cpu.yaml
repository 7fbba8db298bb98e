# @package _global_
# Does double denoising beat DAE and CAE?
# UCI tables, with one layer and one repeat.
#
# ddae_uci, reduced to one repeat, one layer and the quick grids, and without spambase, the largest table.
defaults:
  - override /task: classification

search: quick
folds: 10

blocks:
  - - model=majority,logistic,svm,mlp,ae,dae,cae,ksparse,ddae_com,ddae_sep
    - data=uci
    - data.name=australian,banknote,breast-cancer-wisconsin,german,heart,ilpd,ionosphere,parkinsons,pima,seeds,sonar,vote,wdbc,wine

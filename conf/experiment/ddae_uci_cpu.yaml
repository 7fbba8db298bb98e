# @package _global_
# ddae_uci, reduced to one repeat, one layer and the quick grids.
defaults:
  - override /task: classification

search: quick
folds: 10

blocks:
  - - model=majority,logistic,svm,mlp,ae,dae,cae,ksparse,ddae_com,ddae_sep
    - data=uci
    - data.name=australian,banknote,breast-cancer-wisconsin,german,heart,ilpd,ionosphere,parkinsons,pima,seeds,sonar,spambase,vote,wdbc,wine

# @package _global_
# Does double denoising beat DAE and CAE?
# UCI tables, with one layer and ten repeats of ten folds.
#
# Yu et al.'s ten repeats of stratified 10-fold cross-validation, on fifteen UCI tables, with one layer
# and four settings a method.
defaults:
  - override /task: classification

search: quick
folds: 10

blocks:
  - - model=svm,mlp,dae,cae,ddae_com,ddae_sep
    - data=uci
    - data.name=australian,banknote,breast-cancer-wisconsin,german,heart,ilpd,ionosphere,parkinsons,pima,seeds,sonar,spambase,vote,wdbc,wine
    - seed=range(10)

# @package _global_
# Does double denoising beat DAE and CAE?
# UCI tables, with the depth chosen on validation rows.
#
# Yu et al.'s protocol for tables: ten repeats of stratified 10-fold cross-validation, with the depth
# chosen on validation rows. The paper's own twelve tables are not known; these are fifteen classic ones.
defaults:
  - override /task: classification

search: full
folds: 10
tune: [net.encoder]

blocks:
  - - model=majority,logistic,svm,mlp,ae,dae,cae,ksparse,ddae_com,ddae_sep
    - data=uci
    - data.name=australian,banknote,breast-cancer-wisconsin,german,heart,ilpd,ionosphere,parkinsons,pima,seeds,sonar,spambase,vote,wdbc,wine
    - net.encoder=[],[100]
    - seed=range(10)
max_trials: 500000

# @package _global_
# Do autoencoders fill the missing values of a table as well as chained equations?
# Fifteen UCI tables, with a fifth of the cells hidden.
defaults:
  - override /task: imputation

search: quick

blocks:
  - - model=mean,knn,iterative,ae,ae_wd,dae,cae
    - data=uci
    - data.name=australian,banknote,breast-cancer-wisconsin,german,heart,ilpd,ionosphere,parkinsons,pima,seeds,sonar,spambase,vote,wdbc,wine
    - seed=range(5)

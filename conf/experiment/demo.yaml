# @package _global_
# Which of five methods rebuilds series best? Start here.
# Four sets that sktime ships, in about a minute and with no download.
blocks:
  - - model=pca,ae,dae,cae,orbit
    - data=ucr
    - data.name=GunPoint,ArrowHead,ItalyPowerDemand,OSULeaf
    - net.linear_path=true
    - search=quick
    - seed=range(3)
    - trainer.max_epochs=100

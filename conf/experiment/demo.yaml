# @package _global_
# A first comparison, on series that sktime ships. It needs no download.
blocks:
  - - model=pca,ae,dae,cae,orbit
    - data=ucr
    - data.name=GunPoint,ArrowHead,ItalyPowerDemand,OSULeaf
    - net.linear_path=true
    - search=quick
    - seed=range(3)
    - trainer.max_epochs=100

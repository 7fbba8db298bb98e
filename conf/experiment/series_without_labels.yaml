# @package _global_
# How well does a network describe series when it has seen no label?
# A linear probe, k-NN and k-means on the pooled features of 25 UCR sets.
#
# The recipe was fixed on 15 other sets. The untrained network is added to the methods.
defaults:
  - override /net: temporal
  - override /preset: strong

metric: probe
metrics: [knn, cluster]
# The recipe leaves nothing to choose, so each network is trained once, on all training rows.
refit: false
data: {val_fraction: 0}
preview: false
weights: none

blocks:
  - - model=ae,masked,contrastive,orbit
    - "data.name=Adiac,BME,BeetleFly,Chinatown,Coffee,Computers,CricketX,DiatomSizeReduction,\
      DistalPhalanxOutlineCorrect,ECGFiveDays,FacesUCR,Fish,Fungi,InsectEPGRegularTrain,LargeKitchenAppliances,\
      MiddlePhalanxOutlineCorrect,OliveOil,ProximalPhalanxOutlineCorrect,ShapeletSim,SmoothSubspace,\
      SonyAIBORobotSurface1,SonyAIBORobotSurface2,Strawberry,TwoLeadECG,Worms"

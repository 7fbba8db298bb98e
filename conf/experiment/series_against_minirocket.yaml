# @package _global_
# Can a convolutional network classify series as well as MiniRocket?
# 25 UCR sets, with and without pre-training and moves.
#
# The recipe was fixed on 15 other sets. series_classification has DTW and MiniRocket.
defaults:
  - override /task: classification
  - override /net: temporal
  - override /preset: strong

# The recipe leaves nothing to choose, so each network is trained once, on all training rows.
refit: false
data: {val_fraction: 0}
preview: false
weights: none

blocks:
  - - model=untrained,mlp,masked,orbit
    - &sets "data.name=Adiac,BME,BeetleFly,Chinatown,Coffee,Computers,CricketX,DiatomSizeReduction,\
      DistalPhalanxOutlineCorrect,ECGFiveDays,FacesUCR,Fish,Fungi,InsectEPGRegularTrain,LargeKitchenAppliances,\
      MiddlePhalanxOutlineCorrect,OliveOil,ProximalPhalanxOutlineCorrect,ShapeletSim,SmoothSubspace,\
      SonyAIBORobotSurface1,SonyAIBORobotSurface2,Strawberry,TwoLeadECG,Worms"
  - [model=orbit, model.moves_in_finetuning=false, *sets]
  - [model=orbit, pretrain.epochs=0, *sets]

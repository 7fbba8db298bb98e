# @package _global_
# Which regularizer helps a dense network to classify series?
# Forty UCR sets, against DTW and MiniRocket.
#
# Classifiers under preset=strong, on the 40 UCR sets of series_reconstruction.
defaults:
  - override /task: classification
  - override /preset: strong

blocks:
  - - &methods model=dtw,minirocket,mlp,ae,dae,cae,orbit
    - model.warps=learned,fixed
    - "data.name=ArrowHead,CBF,ECG5000,Earthquakes,FaceFour,FiftyWords,GunPoint,Haptics,InsectWingbeatSound,\
      ItalyPowerDemand,OSULeaf,ShapesAll,SyntheticControl,Trace,Wine"
  - - *methods
    - model.warps=learned,fixed
    - "data.name=Adiac,BME,BeetleFly,Chinatown,Coffee,Computers,CricketX,DiatomSizeReduction,\
      DistalPhalanxOutlineCorrect,ECGFiveDays,FacesUCR,Fish,Fungi,InsectEPGRegularTrain,LargeKitchenAppliances,\
      MiddlePhalanxOutlineCorrect,OliveOil,ProximalPhalanxOutlineCorrect,ShapeletSim,SmoothSubspace,\
      SonyAIBORobotSurface1,SonyAIBORobotSurface2,Strawberry,TwoLeadECG,Worms"

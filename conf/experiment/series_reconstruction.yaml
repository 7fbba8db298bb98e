# @package _global_
# Which regularizer rebuilds series best on a dense network?
# Every method on 40 UCR sets.
#
# Every method under preset=strong, with a code of 10, on 40 UCR sets.
# The recipe was worked out on the first block's sets, and fixed before the second's were run.
defaults:
  - override /preset: strong

metrics: [knn]

blocks:
  - - &methods "model=pca,ae,ae_wd,dae,cae,cae_h,ksparse,sparse,vae,wae,masked,ddae_com,ddae_sep,lie1,lie2,\
      isometric,geometric,orbit"
    - model.warps=learned,fixed
    - "data.name=ArrowHead,CBF,ECG5000,Earthquakes,FaceFour,FiftyWords,GunPoint,Haptics,InsectWingbeatSound,\
      ItalyPowerDemand,OSULeaf,ShapesAll,SyntheticControl,Trace,Wine"
  - - *methods
    - model.warps=learned,fixed
    - "data.name=Adiac,BME,BeetleFly,Chinatown,Coffee,Computers,CricketX,DiatomSizeReduction,\
      DistalPhalanxOutlineCorrect,ECGFiveDays,FacesUCR,Fish,Fungi,InsectEPGRegularTrain,LargeKitchenAppliances,\
      MiddlePhalanxOutlineCorrect,OliveOil,ProximalPhalanxOutlineCorrect,ShapeletSim,SmoothSubspace,\
      SonyAIBORobotSurface1,SonyAIBORobotSurface2,Strawberry,TwoLeadECG,Worms"

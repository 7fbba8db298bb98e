# @package _global_
# Which regularizer for which job?
# Series on net=temporal: rebuilt rows, codes, few or all labels, corrupted rows.
#
# The sets are the evaluation sets of at most 150 steps. The network and its training are about a third of
# preset=strong's. As in that recipe, every method has its default setting. Nothing here was tuned on these runs.
defaults:
  - override /preset: strong

refit: false
preview: false
data: {val_fraction: 0}

blocks:
  - - &methods model=ae,dae,ddae_com,ddae_sep,lie1,lie2,orbit
    - &sets "data.name=BME,Chinatown,DistalPhalanxOutlineCorrect,ECGFiveDays,FacesUCR,MiddlePhalanxOutlineCorrect,\
      ProximalPhalanxOutlineCorrect,SmoothSubspace,SonyAIBORobotSurface1,SonyAIBORobotSurface2,TwoLeadECG"
    - &temporal net=temporal
    - &narrow net.channels=[16,16]
    - &small net.latent=8
    - metrics=[probe]
  - [model=pca, *sets, *small, "metrics=[probe]"]
  - [*methods, *sets, *temporal, *narrow, *small, task=classification, &pretrain pretrain.max_steps=200, &tune trainer.max_steps=300, data.labels=3]
  - [*methods, *sets, *temporal, *narrow, *small, task=classification, *pretrain, *tune, robustness=corruptions]
  - ["model=mlp,svm,minirocket", *sets, *temporal, *narrow, *small, task=classification, *tune, data.labels=3]
  - ["model=mlp,svm,minirocket", *sets, *temporal, *narrow, *small, task=classification, *tune, robustness=corruptions]

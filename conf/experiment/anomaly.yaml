# @package _global_
# Which detector finds the anomalous rows of a table?
# Eight methods on 35 tables of ADBench, under the published protocol.
#
# See docs/results/outliers.md.
# The recipe was worked out on the first block's tables, and fixed before the second's were run.
defaults:
  - override /task: anomaly
  - override /data: adbench

search: quick

blocks:
  - - &methods model=pca,knn,lof,iforest,ae,dae,cae,ddae_com
    - &seeds seed=range(5)
    - "data.name=annthyroid,cardio,fault,glass,Ionosphere,mammography,Pima,satellite,SpamBase,Stamps,vowels,\
      Waveform,Wilt,wine"
  - - *methods
    - *seeds
    - "data.name=ALOI,breastw,campaign,celeba,cover,donors,Hepatitis,http,InternetAds,Lymphography,\
      magic.gamma,mnist,musk,optdigits,satimage-2,shuttle,skin,smtp,vertebral,WDBC,WPBC"

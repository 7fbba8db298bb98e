# @package _global_
# The 34 logs of SKAB: the first 400 rows of each train, and the rest test. See docs/guides/watch-a-log.md.
# Each method's margin is the one with the best pooled F1 on other/.
defaults:
  - override /task: anomaly
  - override /data: skab

search: quick

blocks:
  - - model=dae
    - &logs "data.name=other/1,other/2,other/3,other/4,other/5,other/6,other/7,other/8,other/9,other/10,\
      other/11,other/12,other/13,other/14,valve1/0,valve1/1,valve1/2,valve1/3,valve1/4,\
      valve1/5,valve1/6,valve1/7,valve1/8,valve1/9,valve1/10,valve1/11,valve1/12,valve1/13,\
      valve1/14,valve1/15,valve2/0,valve2/1,valve2/2,valve2/3"
  - ["model=pca,knn", *logs, net.latent=4, threshold.margin=1]

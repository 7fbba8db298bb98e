# @package _global_
# Can a detector's alarms be trusted on a real plant?
# The 34 logs of SKAB, of which the first 400 rows train.
#
# Each method tried windows of 3, 5, 10 and 20 and margins of 1, 1.5, 2 and 2.5 on the logs in other/.
# Of the settings with at most 10% of false alarms, it has the one with the best F1.
# See docs/results/anomalies.md.
defaults:
  - override /task: anomaly
  - override /data: skab

search: quick
threshold: {margin: 2.5}
preview: false

blocks:
  - - model=dae
    - data.window=5
    - &logs "data.name=other/1,other/2,other/3,other/4,other/5,other/6,other/7,other/8,other/9,other/10,\
      other/11,other/12,other/13,other/14,valve1/0,valve1/1,valve1/2,valve1/3,valve1/4,\
      valve1/5,valve1/6,valve1/7,valve1/8,valve1/9,valve1/10,valve1/11,valve1/12,valve1/13,\
      valve1/14,valve1/15,valve2/0,valve2/1,valve2/2,valve2/3"
  - [model=pca, *logs, net.latent=4, data.window=5]
  - [model=knn, *logs, net.latent=4, data.window=20]

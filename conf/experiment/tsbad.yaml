# @package _global_
# How well does a detector rank the anomalous rows of a log?
# 81 files of TSB-AD-U, under that benchmark's protocol.
#
# The recipe was fixed on the development files, before the evaluation files were run. There the dense
# network is ahead of net=temporal on most files, in an eighth of the time, so it alone is evaluated.
defaults:
  - override /task: anomaly
  - override /data: tsbad

search: quick
preview: false
weights: none

blocks:
  - - model=dae
    - &development "data.name=009,018,019,026,148,288,289,296,313,315,332,382,385,391,406,419,421,426,430,432,\
      449,463,493,526,538,544,545,546"
  - [model=dae, net=temporal, *development]
  - - model=dae
    - "data.name=001,005,006,013,014,023,025,141,143,145,261,287,293,294,295,297,301,304,309,310,311,316,344,355,\
      361,364,371,373,387,396,401,405,415,420,436,452,459,471,474,494,495,499,500,504,506,530,531,536,539,540,541,542,547"

# @package _global_
# Can a convolutional network fill the gaps of a log better than a straight line?
# ETTh1 under TSI-Bench's protocol, with 10, 50 and 90% of the cells hidden.
#
# The recipe was fixed on the logs of gaps_in_runs.
defaults:
  - override /task: imputation
  - override /data: ett
  - override /net: temporal
  - override /preset: strong

metric: nmae
data: {overlap: false}
preview: false
weights: none

blocks:
  - ["model=interpolation,ae,dae", "data.hidden=0.1,0.5,0.9", "seed=range(3)"]

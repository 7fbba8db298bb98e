# @package _global_
# A small table has few steps an epoch. With the general defaults, its layers would still be nearly linear.
pretrain:
  epochs: 60
  lr: 0.05

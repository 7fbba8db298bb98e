# @package _global_
pretrain: {lr: 0.003}
optimizer: {lr: 0.003}

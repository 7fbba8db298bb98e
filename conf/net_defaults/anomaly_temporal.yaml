# @package _global_
optimizer: {lr: 0.003}

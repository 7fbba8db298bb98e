# @package _global_
# The few validation rows of most sets of series choose no better than a method's default does.
search: none
data: {batch_size: 16}
pretrain: {max_steps: 400, lr: 0.003}
optimizer: {lr: 0.01}
trainer: {max_steps: 800}

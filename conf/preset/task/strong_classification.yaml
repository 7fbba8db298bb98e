# @package _global_
refit: true
group_twins: true
patience: null
last_epoch: true  # a few validation rows choose too early an epoch
data: {batch_size: 32}
pretrain: {max_steps: 1000, lr: 0.003}
optimizer: {lr: 0.003, schedule: cosine}
trainer: {max_steps: 3000}

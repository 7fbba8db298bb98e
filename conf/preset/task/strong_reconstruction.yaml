# @package _global_
refit: true
group_twins: true
data: {batch_size: 32}
optimizer: {lr: 0.003, schedule: cosine}
trainer: {max_steps: 6000}

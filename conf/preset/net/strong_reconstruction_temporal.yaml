# @package _global_
# For the pooled features, which a lower reconstruction error does not make better.
search: none
last_epoch: true
data: {batch_size: 16}
trainer: {max_steps: 400}

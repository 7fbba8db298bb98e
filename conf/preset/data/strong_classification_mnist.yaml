# @package _global_
data: {batch_size: 100}
trainer: {max_steps: 15000}

# @package _global_
# Chosen on the 14 logs in other/. Normal rows drift after the training part, which the margin allows for.
threshold:
  margin: 1.5

trainer:
  max_steps: 1500

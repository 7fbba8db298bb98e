# @package _global_
stack: {workers: 1}
wandb: {mode: disabled}
weights: none

blocks:
  - [model=mean, data=ramps, "data.rows=30,40"]
  - [model=mean, data=shapes, data.generated=true, data.train_size=50, data.test_size=20]

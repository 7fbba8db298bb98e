# @package _global_
# Hide cells, train on what is left, and score how the hidden cells of test rows are filled. See docs/guides/fill-gaps.md.
defaults:
  - override /net: shallow

task: imputation

data:
  hidden: 0.2   # the share of the cells that the seed hides
  run: 1        # in runs of this many steps, pixels or columns; 1: at random
  overlap: true # whether the windows of a log that are scored may share rows; training windows always may

fill:
  hide: 0.2     # the share that each training step hides besides, and takes its loss on; 0: on all known cells
  passes: 3     # through the network, each starting from what the last has filled in
  borrow: false # also hide the cells that another training row really lacks, to practise on the data's own gaps

optimizer:
  lr: 0.01
  schedule: cosine

trainer:
  max_steps: 4000

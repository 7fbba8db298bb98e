# @package _global_
# Do a decoder's regions outnumber the training samples?
# Three networks on MNIST, to be compared by aebench-inspect.
#
# The three networks of Cosentino et al.'s Fig. 3, for `aebench-inspect --compare`.
defaults:
  - override /data: mnist

data: {train_size: 2400, test_size: 1000}
trainer: {max_epochs: 20}

blocks:
  - ["net.encoder=[32],[256,128]"]
  - [net=conv]

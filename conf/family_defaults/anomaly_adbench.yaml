# @package _global_
# The published detectors train on all of their half. A tenth is kept here, for the threshold.
data:
  val_fraction: 0.1

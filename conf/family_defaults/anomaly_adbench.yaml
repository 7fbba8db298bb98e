# @package _global_
# The published detectors train on all of their half. A tenth is kept here, for the threshold.
data:
  val_fraction: 0.1
  stratify: true  # the very halves of the published protocol; false swaps them, as version 0.1.0 did

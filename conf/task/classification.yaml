# @package _global_
# Pre-train one layer at a time, add a softmax layer and fine-tune. `optimizer` and `trainer` are fine-tuning's.
defaults:
  - override /net: layerwise

task: classification
probe: false        # true freezes the encoder, and trains only the softmax layer
patience: 20
robustness: false   # also score the test rows after noise, masking, shifts, warps and an attack; corruptions: no attack

data:
  labels: null      # keep only this many labels a class, validation included; null: all

pretrain:
  epochs: 30        # a layer
  max_steps: null   # a budget in steps, in place of epochs
  optimizer: adam   # adam, adamw or sgd
  lr: 0.01          # its learning rate

optimizer:
  lr: 0.01

trainer:
  max_epochs: 100

# @package _global_
# Does the orbit method help beyond the series that it was developed on?
# Classifiers of rect and MNIST.
#
# One hidden layer under preset=strong, with moved rows and without, on the original rect and on MNIST.
# MNIST has the one distance that did best on its validation rows in a shorter run.
defaults:
  - override /task: classification
  - override /preset: strong

blocks:
  - ["model=mlp,orbit", data=shapes, "model.warps=learned,fixed", "seed=0,1"]
  - ["model=mlp,orbit", data=mnist, model.lam=1]

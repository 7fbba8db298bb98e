# @package _global_
# Longer training bears longer distances.
model:
  neighbours: 8
  grid:
    quick: {lam: [0.3, 0.6, 1.2, 2]}

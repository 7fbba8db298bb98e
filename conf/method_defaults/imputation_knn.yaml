# @package _global_
model:
  _target_: aebench.methods.imputers.NearestRows
  grid:
    quick: {k: [2, 5, 10, 20]}
    full: {k: [1, 2, 3, 5, 10, 20, 40]}

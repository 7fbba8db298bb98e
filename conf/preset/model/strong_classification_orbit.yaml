# @package _global_
model:
  moves_in_finetuning: true
  grid:
    quick: {lam: [0.25, 0.5, 1, 2]}

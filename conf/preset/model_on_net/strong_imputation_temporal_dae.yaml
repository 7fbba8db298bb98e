# @package _global_
# Hidden cells already corrupt the input, so only a little noise can help.
model:
  grid:
    quick: {noise: [0.01, 0.05]}

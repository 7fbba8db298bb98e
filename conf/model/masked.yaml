name: masked
display_name: Masked AE
_target_: aebench.methods.masked.Masked
ratio: 0.25   # the chance that a patch is hidden
patch: 0.05   # its side in steps or pixels; below 1, a fraction of the row's side
grid:
  quick: {ratio: [0.25, 0.5], patch: [1, 0.05]}
  full: {ratio: [0.1, 0.25, 0.5, 0.75], patch: [1, 0.05]}
  random: {ratio: {low: 0.1, high: 0.75}, patch: [1, 0.05]}

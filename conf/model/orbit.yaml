name: orbit
display_name: Orbit AE
_target_: aebench.methods.orbit.Orbit
lam: 0.6         # the distance along the orbit, as a multiple of that between neighbouring rows
warps: learned   # learned, or fixed: the same distance, shared equally by all directions
modes: 8         # smooth velocity fields
neighbours: 3    # a row, to learn the steps from
moves_in_finetuning: false   # whether a classifier, too, trains on moved rows
grid:
  quick: {lam: [0.15, 0.3, 0.6, 1.2]}
  full: {lam: [0.075, 0.15, 0.3, 0.45, 0.6, 1.2, 2]}
  random: {lam: {low: 0.075, high: 2, log: true}}

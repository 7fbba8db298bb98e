name: orbit
_target_: aebench.methods.orbit.Orbit
lam: 1.0         # the distance along the orbit, as a multiple of that between neighbouring rows
warps: learned   # learned, or fixed: the same distance, shared equally by all directions
modes: 8         # smooth velocity fields
neighbours: 3    # a row, to learn the steps from
grid:
  quick: {lam: [0.25, 0.5, 1, 1.5]}
  full: {lam: [0.125, 0.25, 0.5, 0.7, 1, 1.4, 2]}

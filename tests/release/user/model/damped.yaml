name: damped
_target_: damped.Damped
lam: 0.1
grid:
  quick: {lam: [0.01, 0.1]}

name: isometric
display_name: Isometric AE
_target_: aebench.methods.isometric.Isometric
lam: 10.0
grid:
  quick: {lam: [0.1, 1, 10, 100]}
  full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}
  random: {lam: {low: 0.001, high: 1000, log: true}}

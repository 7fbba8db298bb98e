name: wae
display_name: WAE
_target_: aebench.methods.wae.Wasserstein
lam: 1.0
grid:
  quick: {lam: [0.01, 0.1, 1, 10]}
  full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}
  random: {lam: {low: 0.001, high: 1000, log: true}}

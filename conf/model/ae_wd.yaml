name: ae_wd
display_name: AE+wd
_target_: aebench.methods.ae_wd.WeightDecay
lam: 0.01
grid:
  quick: {lam: [0.001, 0.01, 0.1, 1]}
  full: {lam: [0.00001, 0.0001, 0.001, 0.01, 0.1, 1, 10]}
  random: {lam: {low: 0.00001, high: 10, log: true}}

name: cae
display_name: CAE
_target_: aebench.methods.cae.Contractive
lam: 0.1
grid:
  quick: {lam: [0.01, 0.1, 1, 10]}
  full: {lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}
  random: {lam: {low: 0.001, high: 1000, log: true}}
  anomaly:
    quick: {lam: [0.003, 0.03, 0.3, 3]}

name: cae_h
display_name: CAE+H
_target_: aebench.methods.cae_h.HigherOrderContractive
lam: 0.1
noise: 0.1    # the standard deviation of the steps to nearby points
gamma: null   # the weight of the second-order term; null: lam
draws: 2      # nearby points a row
grid:
  quick: {lam: [0.01, 0.1, 1, 10]}
  full:
    lam: [0.001, 0.01, 0.1, 1, 10, 100, 1000]
    noise: [0.0316, 0.1, 0.316, 1]
  random:
    lam: {low: 0.001, high: 1000, log: true}
    noise: {low: 0.0316, high: 1, log: true}
  anomaly:
    quick: {lam: [0.003, 0.03, 0.3, 3]}

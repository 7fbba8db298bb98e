_target_: moody.Moody
lam: 0.1
noise: 0.1
mood: 0
grid:
  quick: {lam: [0.01, 0.1]}

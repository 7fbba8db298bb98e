name: sparse
display_name: Sparse AE
_target_: aebench.methods.sparse.Sparse
lam: 0.1
form: kl     # kl or l1
rate: 0.05   # the mean activity that kl asks of each unit
grid:
  quick: {lam: [0.1, 1], form: [kl, l1]}
  full: {lam: [0.001, 0.01, 0.1, 1, 10], form: [kl, l1]}
  random: {lam: {low: 0.001, high: 10, log: true}, form: [kl, l1]}

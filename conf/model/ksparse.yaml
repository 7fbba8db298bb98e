name: ksparse
display_name: k-sparse AE
_target_: aebench.methods.ksparse.KSparse
k: 0.5   # code units kept; below 1, a fraction of the code
grid:
  quick: {k: [0.1, 0.25, 0.5, 0.8]}
  full: {k: [0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9]}
  random: {k: {low: 0.05, high: 0.9}}

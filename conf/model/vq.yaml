name: vq
display_name: VQ-VAE
_target_: aebench.methods.vq.Quantised
lam: 0.25     # the weight of the commitment term
decay: 0.99   # of the codebook's moving averages
entries: 64   # in the codebook
parts: 1      # the code is cut into this many parts, and each is replaced by an entry
grid:
  quick: {lam: [0.25, 2], decay: [0.8, 0.99]}
  full: {lam: [0.03, 0.25, 2, 16], decay: [0.8, 0.95, 0.99]}
  random: {lam: {low: 0.01, high: 30, log: true}, decay: {low: 0.7, high: 0.999}}

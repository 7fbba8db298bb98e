name: vae
display_name: VAE
_target_: aebench.methods.vae.Variational
beta: 1.0   # the weight of the KL term
grid:
  quick: {beta: [0.01, 0.1, 1, 4]}
  full: {beta: [0.001, 0.01, 0.03, 0.1, 0.3, 1, 4]}
  random: {beta: {low: 0.001, high: 4, log: true}}

name: aae
display_name: AAE
_target_: aebench.methods.aae.Adversarial
lam: 0.1
critic_rate: 1  # the critic's learning rate, as a multiple of the autoencoder's
width: 32       # of the critic's two hidden layers
grid:
  quick: {lam: [0.01, 0.1, 1, 10]}
  full: {lam: [0.001, 0.01, 0.1, 1, 10], critic_rate: [1, 5]}
  random: {lam: {low: 0.001, high: 100, log: true}, critic_rate: {low: 0.3, high: 10, log: true}}

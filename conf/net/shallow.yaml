# One wide hidden layer, which is the code.
defaults:
  - mlp

encoder: []
latent: 128
code_activation: true

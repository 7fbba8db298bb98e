# Tied sigmoid layers, as in double denoising. The layers' widths are `encoder`, then `latent`.
defaults:
  - mlp

encoder: []
latent: 100
activation: sigmoid
code_activation: true
output: auto
tied: true

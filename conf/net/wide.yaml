# No bottleneck: only its regularizer keeps this network from copying. mlp.yaml explains the keys.
defaults:
  - mlp

encoder: []
latent: 128
decoder: [128]
code_activation: true

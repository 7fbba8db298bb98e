# @package _global_
net: {activation: relu, latent: 256, output: linear}

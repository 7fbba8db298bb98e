# @package _global_
net: {latent: 800}

# For images and series: blocks of convolution, max-pooling by 2 and activation, then the dense layers.
defaults:
  - mlp

channels: [8, 16]       # of each block
kernel: 3               # its width, and for images its height
encoder: []

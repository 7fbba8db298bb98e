# @package _global_
net: {form: dilated, channels: [48], kernel: 3, loss: absolute}
fill: {passes: 1, borrow: true}
optimizer: {lr: 0.003}
trainer: {max_steps: 2000}

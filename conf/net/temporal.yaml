# Convolutions along time, for series and for the windows of logs. See docs/guides/series.md.
form: pyramid           # pyramid: filters at every time scale, and a code; dilated: a correction at full length
channels: [32, 32]      # filters of each layer, at each scale; for dilated, the one width of all layers
kernel: 9               # steps that a filter of the first layer reads; for dilated, of every layer
latent: 32              # the size of the pyramid's code
dilations: [1, 2, 4, 8, 12, 24]  # of dilated's residual layers
activation: relu        # relu, leaky_relu, abs, sigmoid, tanh, gelu or silu
loss: squared           # or absolute: the error that training lowers
head: ridge             # a classifier's: ridge on the pooled features, or the softmax layer that was fine-tuned

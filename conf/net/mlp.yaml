encoder: [128, 64]      # hidden widths
latent: 10              # the size of the code
decoder: null           # null: the encoder's widths, reversed
activation: relu        # relu, leaky_relu, abs, sigmoid, tanh, gelu or silu
code_activation: false  # whether the code passes through the activation too
output: linear          # linear (squared error), sigmoid (cross-entropy) or auto: sigmoid for data in [0, 1]
dropout: 0.0            # after each activation
tied: false             # whether the decoder uses the encoder's weights
linear_path: false      # add a linear path through encoder and decoder, started at PCA
project: 0              # steps that move each code to the nearest point of the decoder's surface
